"""The baselines by name. A module is imported only when its baseline is asked for."""

import importlib

from mjquad.control.baseline import Baseline
from mjquad.errors import unknown

_MODULES = {
    "pid": "pid",
    "adrc": "adrc",
    "pid_bsm": "pid_bsm",
    "swing_pid": "swing_pid",
    "swing_bpnn": "swing_network",
    "swing_adam": "swing_network",
    "ddpg_adrc": "ddpg_adrc",
    "ddpg_bsm": "ddpg_bsm",
    "hpr_ddpg_bsm": "ddpg_bsm",
    "ppo": "ppo",
    "geometric": "geometric",
    "indi": "indi",
    "lqr": "lqr",
    "mpc": "mpc",
    "super_twisting": "super_twisting",
    "super_twisting_cb": "super_twisting",
    "super_twisting_dnn": "super_twisting_dnn",
    "crazyflie_pid": "crazyflie_pid",
    "crazyflie_mellinger": "crazyflie_mellinger",
}


def baseline_names() -> list[str]:
    """In the order that tables list them."""
    return list(_MODULES)


def load_baseline(name: str) -> Baseline:
    """Imports the baseline of this name."""
    if name not in _MODULES:
        raise unknown("controller", name, _MODULES, "your own as file.py:Class")
    return getattr(importlib.import_module(f"mjquad.baselines.{_MODULES[name]}"), name.upper())
