"""The keys that say what a log's columns are called and what they mean."""

from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from mjquad.model.spec import FOUR, LISTED, LOWER, THREE, TWO, Number, Spec

SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
NANOBENCH_YAW = "sp_ctrltarget_yaw"  # in degrees, as the firmware logs it
_SPELLINGS = {
    **dict.fromkeys(("m/s2", "m/s²", "m/s/s"), "m/s^2"),
    **dict.fromkeys(("degrees/s", "°/s", "dps"), "deg/s"),
    **{"degrees": "deg", "radians": "rad", "µs": "us", "μs": "us"},
}


def _respelled(unit: Any) -> Any:
    return _SPELLINGS.get(unit.lower(), unit.lower()) if isinstance(unit, str) else unit


_UNIT = BeforeValidator(_respelled)
Column = Annotated[str, AfterValidator(lambda name: "_".join(name.lower().replace("-", " ").split()))]
Vector = Annotated[tuple[Column, ...], THREE]


class Choice(NamedTuple):
    """Where a quantity is found: in the first of `keys` whose columns the file has."""

    keys: dict[str, tuple[str, ...]]
    required: bool


class LogFormat(Spec):
    """What a CSV log's columns are called and what they mean. The defaults are NanoBench's."""

    # Whether the commands and the accelerometer are needed in their true scale, and not only in proportion.
    absolute: ClassVar[bool] = True

    time: Column = Field("t", description="the column of time")
    time_unit: Annotated[Literal["s", "ms", "us", "ns"], _UNIT] = Field("s", description="s, ms, us or ns")
    motors: Annotated[tuple[Column, ...], LISTED] = Field(
        tuple(f"motor_motor_m{number}" for number in range(1, 5)), description="4 to 8 columns of motor commands"
    )
    command_range: Annotated[tuple[Number, ...], TWO] = Field(
        (0, 65535), description="the command for no thrust, and the largest valid one"
    )
    voltage: Column | None = Field("pwr_pm_vbat", description="the column of battery voltage, if thrust depends on it")
    accelerometer: Annotated[tuple[Column, ...], LISTED] = Field(
        ("imu_acc_x", "imu_acc_y", "imu_acc_z"), description="the columns of specific force: x, y and z, or z alone"
    )
    accelerometer_unit: Annotated[Literal["g", "m/s^2"], _UNIT] | None = Field(
        None, description="g or m/s^2 (default: told from its size in flight)"
    )
    gyro: Vector | None = Field(("imu_gyro_x", "imu_gyro_y", "imu_gyro_z"), description="the columns of body rates")
    gyro_unit: Annotated[Literal["rad/s", "deg/s"], _UNIT] | None = Field(
        None, description="rad/s or deg/s (default: told from the orientation, or from its size)"
    )
    position: Vector | None = Field(("px", "py", "pz"), description="the columns of position, in m")
    height: Column | None = Field("pz", description="in place of position: the column of height, in m upward")
    velocity: Vector | None = Field(("vx", "vy", "vz"), description="the columns of world velocity, in m/s")
    climb: Column | None = Field("vz", description="in place of velocity: the column of upward speed, in m/s")
    orientation: Annotated[tuple[Column, ...], FOUR] | None = Field(
        ("qw", "qx", "qy", "qz"), description="the columns of the quaternion from body to world, w first"
    )
    setpoint: Vector | None = Field(
        ("sp_ctrltarget_x", "sp_ctrltarget_y", "sp_ctrltarget_z"), description="the columns of the position setpoint"
    )
    setpoint_yaw: Column | None = Field(NANOBENCH_YAW, description="the column of the yaw setpoint")
    setpoint_yaw_unit: Annotated[Literal["rad", "deg"], _UNIT] | None = Field(
        None, description="rad or deg (default: deg for NanoBench's column, and otherwise rad)"
    )
    frame: Annotated[Literal["enu", "ned"], LOWER] = Field(
        "enu", description="enu: z up, and a forward-left-up body. ned: z down, and a forward-right-down body"
    )

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.command_range[0] >= self.command_range[1]:
            raise ValueError(f"command_range = {list(self.command_range)} should rise")
        if not 4 <= len(self.motors) <= 8:
            raise ValueError(f"motors should name 4 to 8 columns, not {len(self.motors)}")
        if len(self.accelerometer) not in (1, 3):
            raise ValueError("accelerometer should name three columns, or the one along the thrust")
        named = [self.time]
        for choice in self.choices().values():
            if len(given := [key for key in choice.keys if key in self.model_fields_set]) > 1:
                raise ValueError(f"give {given[0]} or {given[1]}, not both")
            named += next(iter(choice.keys.values())) if choice.required else ()
        for name in named:
            if named.count(name) > 1:
                raise ValueError(f"the column {name} is named twice; each quantity needs columns of its own")
        return self

    def choices(self) -> dict[str, Choice]:
        """The columns of each quantity, by its name in a Log. Those that the user named are required."""
        found = {"commands": Choice({"motors": self.motors}, True)}
        alone = {} if "accelerometer" in self.model_fields_set else {"z alone": self.accelerometer[2:]}
        found["accelerometer"] = Choice({"accelerometer": self.accelerometer, **alone}, True)
        for keys in self._optional_keys():
            given = [key for key in keys if key in self.model_fields_set]
            values = {key: getattr(self, key) for key in given or keys}
            if columns := {key: (it,) if isinstance(it, str) else it for key, it in values.items() if it}:
                found[keys[0]] = Choice(columns, bool(given))
        return found

    def _optional_keys(self) -> list[tuple[str, ...]]:
        """Each optional quantity's key, and then those that give a part of it."""
        whole = [(key,) for key in ("gyro", "voltage", "orientation", "setpoint", "setpoint_yaw")]
        return [*whole, ("position", "height"), ("velocity", "climb")]
