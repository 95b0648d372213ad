"""dm_control's MuJoCo classes, imported so that a machine with no display or no GL neither warns nor fails.

Left to itself there, dm_control picks GLFW, warns, and cannot render. So it is imported with no backend, and one is
found when something first renders. A backend that the user names in MUJOCO_GL is left alone.
"""

import functools
import importlib
import os
import sys

from mjquad.errors import InputError

__all__ = ["control", "dm_mujoco", "find_backend", "wrapper"]

_HEADLESS = sys.platform == "linux" and not any(map(os.environ.get, ("MUJOCO_GL", "DISPLAY", "WAYLAND_DISPLAY")))

if _HEADLESS:
    import mujoco  # noqa: F401  (first, as it reads the same variable)

    os.environ["MUJOCO_GL"] = "off"
try:
    from dm_control import _render
    from dm_control import mujoco as dm_mujoco
    from dm_control.mujoco import wrapper
    from dm_control.rl import control
except ModuleNotFoundError as error:
    if error.name != "dm_control":
        raise
    raise InputError("this needs dm-control; run: pip install --no-deps 'dm-control==1.0.54'") from None
finally:
    if _HEADLESS:
        del os.environ["MUJOCO_GL"]


@functools.cache
def find_backend() -> None:
    """Readies dm_control to render with no display: by EGL, which can use a GPU, or else by OSMesa."""
    if not _HEADLESS:
        return
    for platform, name in (("egl", "EGLContext"), ("osmesa", "OSMesaContext")):
        os.environ["PYOPENGL_PLATFORM"] = platform
        try:
            backend = getattr(importlib.import_module(f"dm_control._render.pyopengl.{platform}_renderer"), name)
        except (ImportError, AttributeError, OSError):  # PyOpenGL raises each of these for a missing library
            for module in [module for module in sys.modules if module.partition(".")[0] == "OpenGL"]:
                del sys.modules[module]  # it is bound to its platform on import
        else:
            _render.Renderer, _render.BACKEND, _render.USING_GPU = backend, platform, platform == "egl"
            return
    del os.environ["PYOPENGL_PLATFORM"]
    raise InputError(
        "rendering with no display needs libEGL or libOSMesa, and neither would load; on Debian or Ubuntu, run"
        " 'sudo apt-get install libosmesa6'"
    )
