"""`mjquad.baseline`: a baseline that a user's controller calls as it would any other."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mjquad.compiled.jit import kernel
from mjquad.compiled.records import Floats, view
from mjquad.compiled.vectors import Vec
from mjquad.control.baseline import run_law
from mjquad.control.controller import CompiledController, baseline_controller
from mjquad.control.gains import GainsLike
from mjquad.control.logbook import Logbook
from mjquad.control.retargeting import retargeted
from mjquad.control.user import Info
from mjquad.errors import InputError
from mjquad.sim.compiled_task import TaskParams, compile_task
from mjquad.sim.true_state import place_of
from mjquad.tasks.references import Target
from mjquad.tasks.sensors import Observation


class _Shown(Observation):
    """With what a target of the user's own may also have."""

    target_jerk: Vec
    target_snap: Vec


_OPTIONAL: dict[str, Any] = {name: place_of(name, kind=_Shown) for name in ("target_jerk", "target_snap")}


@kernel
def _call(
    params: Floats, preview: Floats, spare: Floats, seen: Floats, law: int, gains: Floats, memory: Floats, out: Floats
) -> None:
    nominal, shown = view(params, TaskParams).nominal, view(seen, _Shown)
    preview = retargeted(nominal, shown, shown.target_jerk, shown.target_snap, preview, spare)
    output = run_law(law, gains, memory, nominal, shown, preview[0])
    for index in range(len(out)):
        out[index] = output[index]


class CallableBaseline:
    """`baseline(observation)` gives its output, in the units of `action`. Call it at most once for each control step.

    Attributes:
        gains: the values that it flies with.
    """

    def __init__(self, controller: CompiledController, clock: Logbook) -> None:
        self.action, self.gains, self._controller, self._clock = controller.action, controller.gains, controller, clock
        self._compiled, self._instance, self._seen = compile_task(controller.task), controller.instance(), _Shown()
        self._spare = np.zeros((controller.preview_rows, Target.size))

    def __call__(self, observation: Mapping[str, Any]) -> Floats:
        compiled, seen, instance = self._compiled, self._seen.buffer, self._instance
        for name, span in (compiled.spans | _OPTIONAL).items():
            try:
                seen[span] = observation.get(name, 0.0) if name in _OPTIONAL else observation[name]
            except (AttributeError, KeyError, TypeError, ValueError, IndexError):
                cure = f"an array of shape {seen[span].shape}, as in the observation that your class is given"
                raise InputError(f"{self._controller.name} needs observation[{name!r}], {cure}") from None
        preview = compiled.targets[min(max(self._clock.step, 0), compiled.task.steps) :]
        law, output = self._controller.law, np.empty(compiled.task.action_size(self.action))
        _call(compiled.params.buffer, preview, self._spare, seen, law, instance.gains, instance.memory, output)
        return output


def baseline(name: str, info: Info, gains: GainsLike = None) -> CallableBaseline:
    """A baseline as an ordinary controller, to wrap or to feed with a target of your own.

    Args:
        info: what your class was built from. A copy with another `vehicle` or `payload` changes the baseline's model.
        gains: a preset, a file or a mapping of changes; by default, those that `mjquad.run` would fly.
    """
    if not isinstance(info, Info) or info._task is None:
        raise InputError("mjquad.baseline(name, info) takes the info that your controller's class was built from")
    task = info._task
    if info.vehicle is not task.vehicle or info.payload is not task.payload:
        task = task.with_values({"vehicle": info.vehicle, "payload": info.payload})
    return CallableBaseline(baseline_controller(str(name).lower(), task, gains), info.log)
