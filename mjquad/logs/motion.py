"""Compares a log's sensors with one another, which shows their units and frames."""

import math

import numpy as np

from mjquad.compiled.records import Floats
from mjquad.logs.recording import Mask
from mjquad.model.vehicle import GRAVITY

_WINDOW = 0.2  # s over which sensors are compared, which is long beside the offset of their clocks
_MOST_WINDOWS = 5000


class Motion:
    """Sets what the gyro and the accelerometer measured beside what an orientation implies, over short windows."""

    def __init__(self, values: dict[str, Floats], period: float, flying: Mask) -> None:
        self._values, self._period, self._width = values, period, max(round(_WINDOW / period), 2)
        starts = np.flatnonzero(self._sums(~flying, np.arange(max(len(flying) - 2 * self._width, 0)), 2) == 0)
        self._starts = starts[:: len(starts) // _MOST_WINDOWS + 1]

    def _sums(self, samples: np.ndarray, starts: np.ndarray, widths: int = 1) -> Floats:
        totals = np.insert(np.cumsum(samples, axis=0), 0, 0, axis=0)
        return totals[starts + widths * self._width] - totals[starts]

    def against_gyro(self, orientation: Floats) -> tuple[float, float]:
        """The cosine between the turn that the gyro measured and the orientation's, and the ratio of their sizes."""
        from scipy.spatial.transform import Rotation

        if "gyro" not in self._values or not len(self._starts):
            return math.nan, math.nan
        first, last = (Rotation.from_quat(orientation[self._starts + n], scalar_first=True) for n in (0, self._width))
        return _compare(self._sums(self._values["gyro"], self._starts) * self._period, (first.inv() * last).as_rotvec())

    def against_path(self, orientation: Floats) -> tuple[float, float]:
        """The same for the path's horizontal acceleration and the accelerometer's, turned to the world."""
        if "position" not in self._values or not len(self._starts):
            return math.nan, math.nan
        first, middle, last = (self._values["position"][self._starts + n * self._width, :2] for n in range(3))
        force = in_world(orientation, np.nan_to_num(self._values["accelerometer"]))[:, :2]
        mean_force = self._sums(force, self._starts + self._width // 2) / self._width
        return _compare((last - 2.0 * middle + first) / (self._width * self._period) ** 2, mean_force)

    def agreement(self, orientation: Floats) -> Floats:
        """(2,) the cosines by the gyro and by the path; NaN for one that is absent or still."""
        return np.array([self.against_gyro(orientation)[0], self.against_path(orientation)[0]])

    def lift(self, orientation: Floats) -> float:
        """The median upward specific force in flight, in g."""
        rows = self._starts if len(self._starts) else slice(None)
        force = in_world(orientation[rows], np.nan_to_num(self._values["accelerometer"][rows]))
        return float(np.median(force[:, 2])) / GRAVITY


def in_world(orientation: Floats, vectors: Floats) -> Floats:
    """(n, 3) body vectors turned to the world by (n, 4) unit quaternions, w first."""
    twice = 2.0 * np.cross(orientation[:, 1:], vectors)
    return vectors + orientation[:, :1] * twice + np.cross(orientation[:, 1:], twice)


def _compare(measured: Floats, implied: Floats) -> tuple[float, float]:
    """The median cosine and ratio of sizes of two series of vectors, over the third in which both are largest."""
    sizes = np.linalg.norm(measured, axis=1), np.linalg.norm(implied, axis=1)
    product = sizes[0] * sizes[1]
    if not (rows := (product >= np.percentile(product, 67)) & (product > 1e-10)).any():
        return math.nan, math.nan
    cosines = np.einsum("ij,ij->i", measured[rows], implied[rows]) / product[rows]
    return float(np.median(cosines)), float(np.median(sizes[0][rows] / sizes[1][rows]))
