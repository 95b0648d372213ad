"""What an action may mean, and the settings of the loops that hold it."""

import math
from typing import Annotated, Literal, get_args

from pydantic import Field

from mjquad.model.spec import Angle, NonNegative, Positive, Spec

ActionMode = Literal["rotors", "wrench", "body_rates", "attitude", "acceleration", "velocity"]
ACTION_MODES: tuple[str, ...] = get_args(ActionMode)


class InnerLoop(Spec):
    """Gains are in 1/s. One that is not given suits the vehicle's motor lag and the control period."""

    rate: Positive | None = None
    tilt: Positive | None = None
    yaw: Positive | None = None
    attitude_integral: NonNegative | None = None  # Ki / Kp
    velocity: Positive | None = None
    velocity_integral: NonNegative | None = None
    # Setpoints are clipped to these on each axis, and an environment's ±1 stands for them.
    max_tilt: Annotated[Angle, Field(le=0.5 * math.pi)] = 1.2
    max_acceleration: Positive = 20.0
    max_speed: Positive = 10.0
