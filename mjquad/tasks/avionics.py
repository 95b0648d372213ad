"""One control step of the raw sensors, and of the filter that they feed."""

import math
from typing import TYPE_CHECKING

from mjquad.compiled.jit import inline, subroutine
from mjquad.compiled.records import Floats, Record, assign, elements, local, view
from mjquad.compiled.rng import fold_in, normal_vec
from mjquad.compiled.rotations import from_rotation_vector
from mjquad.compiled.vectors import UP, ZERO, Quat, Vec, dot
from mjquad.physics.state import Measurement
from mjquad.tasks import aiding, estimator
from mjquad.tasks.aiding import AidingState, Barometer, Gps, Magnetometer, Mocap, Readings, is_due
from mjquad.tasks.estimator import AXES, SIZE, ErrorState, Filter, Past
from mjquad.tasks.imu import Imu, ImuReading, ImuState, read_imu

if TYPE_CHECKING:
    from mjquad.tasks.spec import Task

# What the filter knows before its first samples, as standard deviations: m, m/s and rad.
_START_POSITION, _START_VELOCITY, _START_ATTITUDE = 10.0, 0.05, 0.02
# The Crazyflie's filter: the variance that it adds each second, and the deviation that it assumes of a position, m.
# These are the firmware's, for its step of 1 ms, but for the gyro's 0.1 rad/s, which is fitted to flights.
_STOCK_FORCE, _STOCK_LIFT, _STOCK_GYRO, _STOCK_POSITION = 0.5**2 * 1e-3, 1.0**2 * 1e-3, 0.16**2 * 1e-3, 0.01
_STREAM = -(2**40)  # of the sensors' key; clear of those of `sensors.noise`


class AvionicsParams(Record):
    """A sensor that is absent has a rate of zero."""

    filters: int
    stock: int  # whether the filter is set up as the Crazyflie's
    dt: float
    lead: float  # the simulator's first-order step moves the position with the velocity at its end
    hover_speed: float
    imu: Imu
    mocap: Mocap
    gps: Gps
    barometer: Barometer
    magnetometer: Magnetometer


class Estimate(Record):
    """What replaces the same fields of the observation."""

    position: Vec
    velocity: Vec
    orientation: Quat
    angular_velocity: Vec
    accelerometer: Vec


class Report(Record):
    """What leaves a step."""

    estimate: Estimate
    readings: Readings
    deviation: ErrorState


class Avionics(Report):
    """All that is carried from step to step, but for the history."""

    first: int  # the step at which it started
    imu: ImuState
    aiding: AidingState
    reading: ImuReading
    filter: Filter


class Moment(Record):
    """A row of the history, which is a ring over the control steps that the longest latency spans."""

    position: Vec
    velocity: Vec
    orientation: Quat
    reading: ImuReading


def avionics_params(task: "Task") -> AvionicsParams:
    """The constants of a task's raw sensors."""
    if not (sensors := task.raw_sensors):
        return AvionicsParams()
    lead, hover_speed = 0.5 * task.timestep * (task.integrator != "rk4"), task.vehicle.hover_speed
    return AvionicsParams(
        filters=task.filtered,
        stock=task.estimator == "crazyflie",
        dt=task.dt,
        lead=lead,
        hover_speed=hover_speed,
        **sensors,
    )


@inline
def _slow_errors(params: AvionicsParams, memory: ErrorState, spread: ErrorState) -> None:
    """The share of each that outlasts a step, and its standard deviation."""
    imu, gps, barometer, ones = params.imu, params.gps, params.barometer, Vec(1.0, 1.0, 1.0)
    memory.accelerometer_bias = memory.gyro_bias = math.exp(-params.dt / imu.bias_time) * ones
    memory.gps_drift = math.exp(-params.dt / gps.drift_time) * ones
    memory.barometer_drift, memory.spare = math.exp(-params.dt / barometer.drift_time), 0.0
    spread.accelerometer_bias, spread.gyro_bias = imu.accelerometer_bias * ones, imu.gyro_bias * ones
    spread.gps_drift, spread.barometer_drift, spread.spare = aiding.gps_drift(gps), barometer.drift, 0.0
    spread.position, spread.velocity = _START_POSITION * ones, _START_VELOCITY * ones
    spread.attitude = _START_ATTITUDE * ones
    if params.stock:
        spread.accelerometer_bias = spread.gyro_bias = ZERO


@inline
def _propagate(
    params: AvionicsParams, ekf: Filter, reading: ImuReading, truth: Measurement, first: bool, key: int
) -> None:
    """The filter starts as far from the truth as its covariance says. The stock one starts on it."""
    memory, spread = local(ErrorState), local(ErrorState)
    _slow_errors(params, memory, spread)
    if not first:
        used = local(ImuReading)
        assign(used, reading)
        if params.stock:  # it reads the thrust alone, and so takes drag for an error of its tilt
            used.accelerometer, used.gyro_variance = reading.accelerometer.z * UP, _STOCK_GYRO / params.dt
            used.accelerometer_variance = _STOCK_FORCE / params.dt
            ekf.covariance[_CLIMB, _CLIMB] += (_STOCK_LIFT - _STOCK_FORCE) * params.dt
        return estimator.predict(ekf, used, params.dt, params.lead, memory, spread)
    off = 1.0 - params.stock
    ekf.mean.position = truth.position + off * _START_POSITION * normal_vec(key, 9)
    ekf.mean.velocity = truth.velocity + off * _START_VELOCITY * normal_vec(key, 10)
    ekf.orientation = from_rotation_vector(off * _START_ATTITUDE * normal_vec(key, 11)) * truth.orientation
    for index in range(SIZE):
        ekf.covariance[index, index] = elements(spread, 0, SIZE)[index] ** 2
    return None


@inline
def _arriving(params: AvionicsParams, rate: float, latency: float, elapsed: int) -> int:
    """How many control steps ago the sample that arrives now was taken, or −1. Each sensor starts with a fresh one."""
    lag = round(latency / params.dt)
    return -1 if not rate else 0 if not elapsed else lag if is_due(rate, elapsed - lag, params.dt) else -1


@subroutine
def _recall(params: AvionicsParams, ekf: Filter, history: Floats, step: int, lag: int) -> tuple[Past, Past]:
    """The truth and the estimate `lag` steps ago. The stock filter takes every sample for a fresh one."""
    past = estimator.present(ekf)
    for back in range(lag * (params.filters - params.stock)):
        reading = view(history[(step - back) % len(history)], Moment).reading
        past = estimator.rewind(ekf, past, reading, params.dt, params.lead)
    then = view(history[(step - lag) % len(history)], Moment)
    return Past(then.position, then.velocity, then.orientation, past.lag, past.pushed), past


@inline
def _aid(params: AvionicsParams, state: Avionics, history: Floats, step: int, key: int) -> None:
    """Delivers the samples that arrive in this step, and fuses them."""
    out, ekf, elapsed, dt, filters = state.readings, state.filter, step - state.first, params.dt, params.filters
    mocap, gps, barometer, magnetometer = params.mocap, params.gps, params.barometer, params.magnetometer
    aiding.wander(gps, barometer, state.aiding, dt if elapsed else math.inf, key)
    out.mocap_age, out.gps_age = out.mocap_age + dt, out.gps_age + dt
    out.barometer_age, out.magnetometer_age = out.barometer_age + dt, out.magnetometer_age + dt

    lag = _arriving(params, mocap.rate, mocap.latency, elapsed)
    if lag >= 0 and (not elapsed or aiding.keeps_track(mocap, state.aiding, dt, key)):
        (then, past), out.mocap_age = _recall(params, ekf, history, step, lag), lag * dt
        aiding.read_mocap(mocap, then.position, then.orientation, key, out)
        if filters and not params.stock:
            estimator.fuse_orientation(ekf, past, out.mocap_orientation, mocap.orientation_noise)
        if filters:
            deviation = _STOCK_POSITION if params.stock else mocap.position_noise
            for axis in AXES:
                estimator.fuse_position(ekf, past, axis, dot(axis, out.mocap_position), deviation, 0.0, 0.0)
    lag = _arriving(params, gps.rate, gps.latency, elapsed)
    if lag >= 0:
        (then, past), out.gps_age = _recall(params, ekf, history, step, lag), lag * dt
        aiding.read_gps(gps, state.aiding, then.position, then.velocity, key, out)
        if filters:
            estimator.fuse_velocity(ekf, past, out.gps_velocity, gps.velocity_noise)
            for axis in AXES:
                estimator.fuse_position(ekf, past, axis, dot(axis, out.gps_position), gps.position_noise, 1.0, 0.0)
    lag = _arriving(params, barometer.rate, barometer.latency, elapsed)
    if lag >= 0:
        (then, past), out.barometer_age = _recall(params, ekf, history, step, lag), lag * dt
        aiding.read_barometer(barometer, state.aiding, then.position, key, out)
        if filters:
            estimator.fuse_position(ekf, past, UP, out.barometer_height, barometer.noise, 0.0, 1.0)
    lag = _arriving(params, magnetometer.rate, magnetometer.latency, elapsed)
    if lag >= 0:
        (then, past), out.magnetometer_age = _recall(params, ekf, history, step, lag), lag * dt
        aiding.read_magnetometer(magnetometer, then.orientation, key, out)
        if filters:
            estimator.fuse_direction(ekf, past, out.magnetometer_field, magnetometer.field, magnetometer.noise)  # type: ignore[arg-type]


@inline
def run_avionics(
    params: AvionicsParams, state: Avionics, history: Floats, truth: Measurement, key: int, step: int, first: bool
) -> None:
    """Brings the report up to the truth at `step`. Nothing earlier survives the `first` call of an episode."""
    out, reading, ekf, key = state.readings, state.reading, state.filter, fold_in(fold_in(key, _STREAM), step)
    if first:
        elements(state, 0, _AVIONICS)[:] = 0.0
        state.first = step
    out.imu_age += params.dt
    if params.imu.rate and (first or is_due(params.imu.rate, step - state.first, params.dt)):
        read_imu(params.imu, state.imu, truth, params.hover_speed, out.imu_age, first, fold_in(key, -1), reading)
        out.imu_accelerometer, out.imu_gyro, out.imu_age = reading.accelerometer, reading.gyro, 0.0
    now = view(history[step % len(history)], Moment)
    now.position, now.velocity, now.orientation = truth.position, truth.velocity, truth.orientation
    assign(now.reading, reading)
    if params.filters:
        _propagate(params, ekf, reading, truth, first, key)
    _aid(params, state, history, step, key)
    if params.filters:
        estimator.correct(ekf)
        estimator.deviations(ekf, state.deviation)
        seen, mean = state.estimate, ekf.mean
        seen.position, seen.velocity, seen.orientation = mean.position, mean.velocity, ekf.orientation
        seen.angular_velocity = reading.gyro - mean.gyro_bias
        seen.accelerometer = reading.accelerometer - mean.accelerometer_bias


_AVIONICS, _CLIMB = Avionics.size, ErrorState.fields["velocity"].start + 2
