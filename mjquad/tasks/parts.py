"""The tables of a task file, but for its vehicle, payload and reference. docs/own-vehicle-and-task.md has each."""

import math
from typing import Annotated, Literal

from pydantic import Field

from mjquad.model.spec import (
    LOWER,
    ORIGIN,
    RADIANS,
    SECONDS,
    THREE,
    TWO,
    Angles,
    NonNegative,
    Number,
    Positive,
    Radians,
    Spec,
    Tilt,
    Time,
    Triple,
    degrees_over,
    milliseconds_over,
    mistaken_for,
)

_PERCENT = mistaken_for("a percentage", 1.0, "as a fraction", 0.01)
_SPIN = mistaken_for("degrees a second", 80.0, "in rad/s", math.pi / 180)
Delay = Annotated[NonNegative, milliseconds_over(1.0), Field(le=1)]
Fraction = Annotated[NonNegative, _PERCENT, Field(lt=1)]
Angle = Annotated[Positive, RADIANS]
Spin = Annotated[Number, _SPIN]
Place = Annotated[tuple[Number, Number], TWO]


class Spread(Spec):
    """Half-widths of the uniform ranges that a seed draws the start from, on each axis."""

    position: NonNegative = 0.0
    velocity: NonNegative = 0.0
    attitude: Annotated[NonNegative, RADIANS] = 0.0
    angular_velocity: Annotated[NonNegative, _SPIN] = 0.0
    swing: Annotated[Tilt, Field(ge=0)] = 0.0


class Start(Spec):
    position: Triple | None = None  # on the reference unless given; for waypoints, (0, 0, 5)
    velocity: Triple | None = None  # the reference's, if it starts on it
    standing: bool = False  # on its feet below `position`, with the rotors stopped
    payload_position: Place | None = None  # where the load lies on the ground; it hangs unless this is given
    attitude: Angles = ORIGIN  # roll, pitch, yaw
    angular_velocity: Annotated[tuple[Spin, Spin, Spin], THREE] = ORIGIN
    swing: Annotated[tuple[Tilt, Tilt], TWO] = (0.0, 0.0)
    payload_clearance: NonNegative = 0.5  # a longer cable raises the start, so that the load hangs this high
    spread: Spread = Spread.model_construct()


class Disturbance(Spec):
    # wind is in m/s and torque in N·m. vehicle and payload are forces, in N for each kg of that body's nominal mass.
    acts_on: Annotated[Literal["wind", "vehicle", "payload", "torque"], LOWER]
    shape: Annotated[Literal["step", "sine", "random"], LOWER] = "step"
    amplitude: Triple  # the standard deviation, if random
    onset: Time = 0.0
    duration: Annotated[Positive, SECONDS] | None = None  # to the end unless given
    period: Positive = 2 * math.pi  # of a sine
    time_constant: NonNegative = 1.0  # of a random one; zero is white noise, drawn anew each control step
    onset_spread: NonNegative = 0.0  # a seed moves the onset by up to this, either way
    any_direction: bool = False  # a seed turns the amplitude about the vertical


class Wind(Spec):
    """Steady wind and Dryden turbulence. Both act through airspeed, on the vehicle and on the payload."""

    speed: Annotated[NonNegative, Field(le=100)] = 0.0
    direction: Radians | None = None  # that it blows toward, from x; a seed draws it unless given
    turbulence: Annotated[NonNegative, Field(le=100)] = 0.0  # the standard deviation along and across the wind, m/s
    # Along, across and up. The defaults are those of MIL-F-8785C at 6 m (20 ft).
    vertical_ratio: NonNegative = 0.518
    scale_lengths: Annotated[tuple[Positive, Positive, Positive], THREE] = (43.8, 43.8, 6.1)
    airspeed: Positive | None = None  # at which eddies pass; the wind's speed, and at least 3 m/s, unless given


class RotorFault(Spec):
    """One rotor loses part of its thrust, and of its reaction torque, for the rest of the flight."""

    loss: Annotated[NonNegative, _PERCENT, Field(le=1)] = 0.0
    rotor: Annotated[int, Field(ge=1, le=4)] | None = None  # a seed draws it unless given; with randomize=false, 1
    onset: Time = 0.0
    onset_spread: NonNegative = 0.0


class Errors(Spec):
    """A standard deviation on each axis of each sensor. The orientation's is an angle."""

    position: NonNegative = 0.0
    velocity: NonNegative = 0.0
    orientation: Annotated[NonNegative, degrees_over(1.0), Field(le=1)] = 0.0
    angular_velocity: NonNegative = 0.0
    rotor_speed: NonNegative = 0.0
    accelerometer: NonNegative = 0.0
    payload_position: NonNegative = 0.0
    payload_velocity: NonNegative = 0.0
    swing: Annotated[NonNegative, degrees_over(1.0)] = 0.0
    swing_rate: NonNegative = 0.0


class Sensors(Spec):
    noise: Errors = Errors.model_construct()  # drawn at every control step
    bias: Errors = Errors.model_construct()  # drawn once an episode
    delay: Delay = 0.0


class Mismatch(Spec):
    """A seed draws each true value uniformly within this fraction of the nominal one."""

    mass: Fraction = 0.0
    inertia: Fraction = 0.0
    thrust: Fraction = 0.0
    motor_lag: Fraction = 0.0
    payload_mass: Fraction = 0.0
    cable_length: Fraction = 0.0


class Reward(Spec):
    """The size of each error that alone would halve the reward. `none` leaves an error out."""

    position: Positive | None = 0.25
    yaw: Angle | None = 0.5
    tilt: Angle | None = None
    swing: Angle | None = 0.1
    command_rate: Positive | None = 15.0  # RMS over the rotors, in command units a second


class Termination(Spec):
    """What counts as a crash."""

    ground: bool = True  # the vehicle touches it
    distance: Positive | None = 10.0  # from the target
    tilt: Angle | None = None  # from upright


class Landing(Spec):
    """Touching the ground is a landing, or a crash if it is too hard. The rotors stop once the vehicle has settled."""

    max_speed: Positive = 0.5
    max_tilt: Angle = 0.3
    # The size of each that alone would halve the reward from then on.
    speed: Positive = 0.5
    tilt: Angle = 0.2
    bounce: Positive = 0.02
    airborne: Annotated[NonNegative, Field(le=1)] = 0.3  # the reward's factor in the air once the target is down


class Delivery(Spec):
    """The payload is to be set down on a mark. Dropping it is a crash."""

    mark: Place
    by: Time  # from this time the reward counts the load's distance from the mark
    max_speed: Positive = 1.0  # of the load as it meets the ground
    # The size of each that alone would halve the reward from then on.
    distance: Positive = 0.1
    speed: Positive = 0.5


class Metrics(Spec):
    main: Annotated[str, LOWER] = "position_rmse"  # the one that tables lead with
    position_band: Positive = 0.02
    swing_band: Annotated[Positive, degrees_over(1.0)] = 0.02
    attitude_band: Annotated[Positive, degrees_over(1.0)] = 0.025
