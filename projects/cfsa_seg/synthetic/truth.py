"""What a generated site really holds, to score an inspection against."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree

from .. import asprs
from ..io import Cloud


@dataclass(frozen=True)
class TrueTower:
    position: np.ndarray  # Its centre, on the ground.
    height: float


@dataclass(frozen=True)
class TrueWire:
    """One wire or bundle, from clamp to clamp."""

    start: np.ndarray
    end: np.ndarray
    droop: np.ndarray  # From the middle of the chord to the wire. Wind turns it sideways.
    offsets: np.ndarray  # (conductors, 3), from the bundle's axis.
    is_shield: bool

    @property
    def sag(self) -> float:
        return float(np.linalg.norm(self.droop))

    def at(self, shares: np.ndarray) -> np.ndarray:
        """The axis's points (N, 3), from the start at 0 to the end at 1."""
        along = shares[:, None]
        chord = self.start + along * (self.end - self.start)
        return chord + 4 * self.droop * along * (1 - along)


@dataclass
class Truth:
    """Towers and wires go on beyond the site's edges."""

    towers: list[TrueTower] = field(default_factory=list)
    wires: list[TrueWire] = field(default_factory=list)
    # For each tree, building or other thing: its code, and some points (N, 3) of its shape.
    objects: list[tuple[int, np.ndarray]] = field(default_factory=list)

    def owners(self, cloud: Cloud) -> np.ndarray:
        """Each point's index in `objects`: the nearest of its class. Other classes get -1."""
        assert cloud.labels is not None
        plants = np.isin(cloud.labels, (asprs.LOW_VEGETATION, asprs.MEDIUM_VEGETATION))
        codes = np.where(plants, asprs.HIGH_VEGETATION, cloud.labels)
        owners = np.full(len(codes), -1)
        for code in {code for code, _ in self.objects}:
            indices = [index for index, (own, _) in enumerate(self.objects) if own == code]
            shapes = [self.objects[index][1] for index in indices]
            nearest = KDTree(np.concatenate(shapes)).query(cloud.xyz[codes == code])[1]
            owners[codes == code] = np.repeat(indices, [len(shape) for shape in shapes])[nearest]
        return owners
