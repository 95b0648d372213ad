"""Which ground effect a scene has, and the file that holds a fitted one.

A fitted model is a ReLU network from rotor height in radii, and the four rotor speeds over their speed in hover, to
the thrust ratio less one. It cannot grow with height, because height enters with weights of at most zero and every
later weight is at least zero. A file that breaks this, or the Lipschitz bound, is refused.
"""

import base64
import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, model_validator

from mjquad import files
from mjquad.compiled import mlp
from mjquad.compiled.records import Floats
from mjquad.errors import InputError, unknown
from mjquad.model.spec import Positive, Spec, means_none

NAMES = ("learned", "cheeseman_bennett", "none")
SHIPPED = files.DATA / "assets" / "ground_effect" / "learned.npz"
WIDTHS = (5, 20, 30, 30, 20, 1)
LIPSCHITZ = 1.0  # the paper's γ
_KIND, _FORMAT, _MAX_BYTES = "ground effect", 1, 1_000_000


class FittedGroundEffect(Spec):
    """The whole content of a weights file, so that a task that holds one never needs the file again."""

    name: str
    # What was measured. The inputs are held within it.
    lowest: Positive  # rotor height, in radii
    slowest: Positive  # rotor speed, over that in hover
    fastest: Positive
    weights: str  # the packed network, as little-endian doubles in base64

    @classmethod
    def of(cls, network: Floats, source: object = None, **fields: Any) -> Self:
        return cls.parse({**fields, "weights": base64.b64encode(network.astype("<f8").tobytes()).decode()}, source)

    @property
    def network(self) -> Floats:
        return np.frombuffer(base64.b64decode(self.weights), "<f8").astype(float)

    def save(self, path: Path, about: Mapping[str, Any]) -> None:
        """`about` says how it was fitted. Nothing reads it back."""
        ranges = self.model_dump(exclude={"name", "weights"})
        files.write_arrays(path, _KIND, _FORMAT, {"ranges": ranges, "about": about}, {"network": self.network})

    @model_validator(mode="after")
    def _is_physical(self) -> Self:
        layers, activation = mlp.unpack(self.network)
        first, *later = weights = [weight for weight, _ in layers]
        if activation != "relu" or (first.shape[1], *map(len, weights)) != WIDTHS:
            raise ValueError(f"the network should be {'-'.join(map(str, WIDTHS))} with ReLU")
        if first[:, 0].max() > 0.0 or min(weight.min() for weight in later) < 0.0:
            raise ValueError("the signs of the weights would let ground effect grow with height")
        if (bound := mlp.lipschitz_bound(self.network)) > LIPSCHITZ * (1.0 + 1e-9):
            raise ValueError(f"the network's Lipschitz bound is {bound:.4g}, over {LIPSCHITZ:g}")
        if self.slowest > self.fastest:
            raise ValueError(f"slowest = {self.slowest} is over fastest = {self.fastest}")
        return self


def read_ground_effect(path: Path) -> FittedGroundEffect:
    """The weights that `mjquad fit` wrote, by their file or its folder."""
    path = path / "ground_effect.npz" if path.is_dir() else path
    if path.is_file() and (size := path.stat().st_size) > _MAX_BYTES:
        raise InputError(f"{path}: {size:,} bytes is too large for a ground effect file")
    header, arrays = files.read_arrays(path, _KIND, _FORMAT)
    if "network" not in arrays or arrays["network"].dtype.kind != "f" or not isinstance(header.get("ranges"), dict):
        raise InputError(f"{path} lacks the network or its ranges")
    return FittedGroundEffect.of(arrays["network"], path, **{**header["ranges"], "name": path.name})


@functools.cache
def shipped_ground_effect() -> FittedGroundEffect:
    """The network that `ground_effect=learned` stands for."""
    return read_ground_effect(SHIPPED)


def resolve_ground_effect(value: Any, beside: Path = Path()) -> Any:
    """One of NAMES, or the content of a weights file, whose path may be relative to `beside`."""
    if isinstance(value, FittedGroundEffect):
        return value
    if isinstance(value, Mapping):
        return FittedGroundEffect.parse(value)
    text = "none" if means_none(value) else os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    if text.lower() in NAMES:
        return text.lower()
    path = beside / Path(text).expanduser()
    if not text or (text.isidentifier() and not path.exists()):
        raise unknown("ground effect", text, NAMES, "the path of a file from mjquad fit")
    return read_ground_effect(path)


GroundEffect = Annotated[
    Literal["learned", "cheeseman_bennett", "none"] | FittedGroundEffect,
    BeforeValidator(lambda value: resolve_ground_effect(value)),
]
