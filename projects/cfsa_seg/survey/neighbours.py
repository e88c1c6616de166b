"""The ground that a tile covers, and which tiles lie side by side."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ..ops.cpu.threads import kernel

_DIRECTIONS = 16  # Enough to follow a corridor that runs at any angle.
_ANGLES = np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS
_AXES = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1).round(15)
_X_AND_Y = [0, _DIRECTIONS // 2]
_MAX_OVERLAP = 0.25  # Files that share more of their area are other scans of the place, not tiles.
_PILE = 32  # So many files centred on one place are a scanner's frames, and nobody's neighbours.


@dataclass(frozen=True)
class Outline:
    """A convex outline: the least and the greatest position along each of some directions."""

    limits: np.ndarray  # (2, directions)

    @classmethod
    def around(cls, chunks: Iterable[np.ndarray]) -> 'Outline':
        low, high = np.full(_DIRECTIONS, np.inf), np.full(_DIRECTIONS, -np.inf)
        for xyz in chunks:
            for direction, along in enumerate(_positions(xyz)):
                low[direction] = along.min(initial=low[direction])
                high[direction] = along.max(initial=high[direction])
        return cls(np.stack([low, high]))

    @property
    def box(self) -> np.ndarray:
        """(2, 2): the least x and y, and the greatest."""
        return self.limits[:, _X_AND_Y]

    def distance(self, xyz: np.ndarray) -> np.ndarray:
        """How far outside the outline each point is in plan. Inside, it is negative."""
        return _distances(np.ascontiguousarray(xyz, np.float64), self.limits)


@kernel
def _distances(xyz: np.ndarray, limits: np.ndarray) -> np.ndarray:
    distances = np.full(len(xyz), -np.inf)
    for direction in range(_DIRECTIONS):
        (cosine, sine), (low, high) = _AXES[direction], limits[:, direction]
        for i in range(len(xyz)):
            along = xyz[i, 0] * cosine + xyz[i, 1] * sine
            distances[i] = max(distances[i], low - along, along - high)
    return distances


def _positions(xyz: np.ndarray) -> Iterable[np.ndarray]:
    x, y = np.ascontiguousarray(xyz[:, :2].T)
    return (x * cosine + y * sine for cosine, sine in _AXES)


def _area(limits: np.ndarray) -> np.ndarray:
    """Of the smallest rectangle, along any of the directions, around each of some outlines."""
    widths = (limits[..., 1, :] - limits[..., 0, :]).clip(0)
    along, across = np.split(widths, 2, axis=-1)
    return (along * across).min(axis=-1)


class Neighbours:
    """Finds the tiles near a tile, without comparing it with every other."""

    def __init__(self, outlines: Sequence[Outline]) -> None:
        self._limits = np.reshape([each.limits for each in outlines], (-1, 2, _DIRECTIONS))
        boxes = self._limits[:, :, _X_AND_Y]
        self._centres, sizes = boxes.mean(axis=1), boxes[:, 1] - boxes[:, 0]
        self._radii = sizes.max(axis=1) / 2
        # A tree for each power of two in size, so that one vast tile does not widen every search.
        scales = np.ceil(np.log2(1 + self._radii))
        self._is_piled = np.zeros(len(scales), bool)
        self._trees = []
        for scale in np.unique(scales):
            alike = np.flatnonzero(scales == scale)
            self._is_piled[alike] = _are_piled(self._centres[alike], sizes[alike].min(axis=1) / 2)
            if len(members := alike[~self._is_piled[alike]]):
                tree = KDTree(self._centres[members])
                self._trees.append((tree, members, self._radii[members].max()))

    def within(self, index: int, reach: float) -> list[int]:
        """The other tiles that come within `reach` of this one, and are no rescans of its place."""
        if self._is_piled[index]:
            return []
        found = []
        for tree, members, radius in self._trees:
            farthest = self._radii[index] + reach + radius
            found.append(members[tree.query_ball_point(self._centres[index], farthest, p=np.inf)])
        others = np.sort(np.concatenate(found))
        own, theirs = self._limits[index], self._limits[others]
        low, high = np.maximum(own[0], theirs[:, 0]), np.minimum(own[1], theirs[:, 1])
        is_near = (high - low > -reach)[:, _X_AND_Y].all(axis=1)
        shared_area = _area(np.stack([low, high], axis=1))
        is_apart = shared_area < _MAX_OVERLAP * np.minimum(_area(own), _area(theirs))
        return others[is_near & is_apart].tolist()


def _are_piled(centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
    # A tree cannot split equal points, so every search would pass through all of them.
    places, counts = np.unique(centres, axis=0, return_counts=True)
    tree = KDTree(np.repeat(places, np.minimum(counts, _PILE), axis=0))
    return tree.query(centres, [_PILE], p=np.inf)[0][:, 0] <= radii
