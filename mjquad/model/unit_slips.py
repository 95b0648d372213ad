"""Finds a vehicle's value that was given in another unit, by ratios that are alike in vehicles of every size.

Each limit lies several times outside the range of real quadrotors, and well short of what the slip gives.
"""

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mjquad.model.vehicle import Vehicle

_RPM = math.pi / 30  # rad/s
_LENGTHS = {"mm": 1e-3, "cm": 1e-2, "inches": 0.0254}
_INERTIAS = {"g·m²": 1e-3, "kg·cm²": 1e-4, "kg·mm²": 1e-6, "g·cm²": 1e-7, "g·mm²": 1e-9}


def check_vehicle_units(vehicle: "Vehicle", thrust_to_weight: float) -> None:
    """Raises ValueError with the likely cure. Each check relies on the values that the earlier ones passed."""
    _check_lengths(vehicle)
    _check_thrust(vehicle, thrust_to_weight)
    _check_torque(vehicle)
    _check_inertia(vehicle)


def _likely(value: float, usual: float, units: dict[str, float], right: str) -> str:
    """The cure for the units, of `units`, that bring `value` nearest to the `usual` one."""
    misfit = {unit: abs(math.log(value * factor / usual)) for unit, factor in units.items()}
    likely = [unit for unit in sorted(misfit, key=misfit.__getitem__) if misfit[unit] < min(misfit.values()) + 1]
    return f"give it in {right}: " + ", or ".join(f"{value * units[unit]:.4g} if it is in {unit}" for unit in likely)


def _check_lengths(vehicle: "Vehicle") -> None:
    rotors, reach = vehicle.rotors, vehicle.reach
    if vehicle.mass / reach**2 < 0.3:  # 9 to 60 kg/m² is usual
        key = "rotors.arm" if rotors.positions is None else "the longest arm of rotors.positions"
        cure = _likely(reach, 0.19 * vehicle.mass**0.42, _LENGTHS, "metres")
        raise ValueError(f"{key} = {reach:g} m is too long for {vehicle.mass:g} kg; {cure}")
    lengths = {
        "rotors.radius": rotors.radius,
        "gear.height": vehicle.standing_height,
        "hook": math.hypot(*vehicle.hook_offset),
    }
    for key, length in lengths.items():
        if length > 8 * reach:
            cure = _likely(length, 0.5 * reach, _LENGTHS, "metres")
            raise ValueError(f"{key} = {length:g} m is too long for an arm of {reach:.3g} m; {cure}")
    if (area := max(vehicle.drag.along_axes("area"))) > 50 * reach**2:
        cure = _likely(area, 0.3 * reach**2, {"cm²": 1e-4, "mm²": 1e-6}, "m²")
        raise ValueError(f"drag.area = {area:g} m² is too large for an arm of {reach:.3g} m; {cure}")


def _check_thrust(vehicle: "Vehicle", thrust_to_weight: float) -> None:
    rotors, found = vehicle.rotors, f"the thrust-to-weight ratio is {thrust_to_weight:.3g}"
    per_rpm = f"if thrust_coefficient and torque_coefficient are per rpm², multiply them by {_RPM**-2:.4g}"
    if (tip_speed := rotors.max_speed * rotors.radius) > 450:  # 50 to 250 m/s is usual
        raise ValueError(
            f"rotors.max_speed = {rotors.max_speed:g} looks like rpm, as the blade tips would move at {tip_speed:.0f}"
            f" m/s and {found}; give it in rad/s: {rotors.max_speed * _RPM:.4g}"
            + (f"; {per_rpm}" if thrust_to_weight < 30 else "")
        )
    if thrust_to_weight > 40:
        raise ValueError(
            f"{found}; rotors.max_speed should be in rad/s ({rotors.max_speed * _RPM:.4g} if it is in rpm), and"
            f" thrust_coefficient in N/(rad/s)² ({rotors.thrust_curve.square / math.tau**2:.4g} if it is per (rev/s)²)"
        )
    slips = {
        f"if mass is in grams, give it in kg: {vehicle.mass / 1000:g}": 1000,
        per_rpm: _RPM**-2,
        f"if rotors.max_speed is in rev/s, give it in rad/s: {rotors.max_speed * math.tau:.4g}": math.tau**2,
    }
    if thrust_to_weight < 1 and (cures := [cure for cure, gain in slips.items() if 1.1 < gain * thrust_to_weight < 16]):
        raise ValueError(f"{vehicle.name} cannot lift {vehicle.mass:.4g} kg, as {found}; {'; '.join(cures)}")


def _check_torque(vehicle: "Vehicle") -> None:
    rotors = vehicle.rotors
    thrust, ratio = rotors.square_law(9.81 * vehicle.mass)
    torque = rotors.torque_curve.square
    found = f"rotors.torque_coefficient = {torque:g} makes torque over thrust {ratio:.4g} m, where about 0.02 is usual"
    if ratio > 10 * rotors.radius:  # 0.1 to 1.4 radii is usual
        raise ValueError(
            f"{found}; give it in N·m/(rad/s)². If it is that ratio itself, multiply it by thrust_coefficient:"
            f" {torque * thrust:.4g}"
        )
    if 1e-4 * rotors.radius < ratio < 0.015 * rotors.radius:  # still less is meant as none
        raise ValueError(f"{found}; if it is per rpm², give it in N·m/(rad/s)²: {torque / _RPM**2:.4g}")


def _check_inertia(vehicle: "Vehicle") -> None:
    reach, largest, rotor = vehicle.reach, max(vehicle.moments), vehicle.rotors.inertia
    usual = 0.5 * vehicle.mass * reach**2
    if largest > 40 * usual:
        cure = _likely(largest, usual, _INERTIAS, "kg·m²")
        raise ValueError(
            f"inertia of {largest:g} is too large for {vehicle.mass:g} kg and an arm of {reach:.3g} m; {cure}"
        )
    if rotor > largest:
        cure = _likely(rotor, 0.002 * largest, _INERTIAS, "kg·m²")
        raise ValueError(f"rotors.inertia = {rotor:g} is more than the whole vehicle's; {cure}")
