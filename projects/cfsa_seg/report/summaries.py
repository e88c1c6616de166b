"""Summaries of a cloud that is read in chunks, whose memory does not grow with its size."""

from collections import Counter

import numpy as np

_MAX_CELLS = 500_000
_COUNTED_CODES = 1 << 16
_HALF_RANGE = 1 << 30  # Of cell numbers, so that two fit one integer.


class Footprint:
    """The count and bounds of finite points, and the area that they cover in plan."""

    def __init__(self) -> None:
        self.count = 0
        self.low, self.high = np.full(3, np.inf), np.full(3, -np.inf)
        self._origin = np.zeros(2)
        self._cell = 0.125
        self._occupied = np.empty(0, np.int64)

    def add(self, xyz: np.ndarray) -> None:
        if not len(xyz):
            return
        if not self.count:
            self._origin = xyz[:, :2].min(axis=0)
        self.count += len(xyz)
        self.low = np.minimum(self.low, xyz.min(axis=0))
        self.high = np.maximum(self.high, xyz.max(axis=0))
        cells = np.floor((xyz[:, :2] - self._origin) / self._cell)
        x, y = cells.clip(-_HALF_RANGE, _HALF_RANGE - 1).astype(np.int64).T
        self._occupied = np.union1d(self._occupied, _keys(x, y))
        while len(self._occupied) > _MAX_CELLS:
            self._coarsen()

    def area(self) -> float:
        """Square metres, counted in cells large enough that few are empty by chance."""
        while len(self._occupied) > max(4, self.count / 8):
            self._coarsen()
        return len(self._occupied) * self._cell**2

    def _coarsen(self) -> None:
        x, y = np.array(np.divmod(self._occupied, 2 * _HALF_RANGE)) - _HALF_RANGE
        self._occupied = np.unique(_keys(x // 2, y // 2))
        self._cell *= 2


def _keys(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return (x + _HALF_RANGE) * (2 * _HALF_RANGE) + y + _HALF_RANGE


class BalancedSample:
    """At most `size` points: small classes whole, and the large ones thinned to one size."""

    def __init__(self, size: int) -> None:
        self.xyz, self.codes = np.empty((0, 3)), np.empty(0, np.int64)
        self.values = np.empty(0, np.float32)  # A number that each point may bring along.
        self.counts = Counter[int]()  # Before thinning.
        self._size = size
        self._rng = np.random.default_rng(0)
        self._lots = np.empty(0)

    def add(self, xyz: np.ndarray, codes: np.ndarray, values: np.ndarray | float = 0) -> None:
        self.values = np.append(self.values, np.full(len(codes), values, np.float32))
        self.counts.update(count_codes(codes))
        self.xyz, self.codes = np.concatenate([self.xyz, xyz]), np.append(self.codes, codes)
        # A point keeps its lot, so early and late chunks are thinned alike.
        self._lots = np.append(self._lots, self._rng.random(len(codes)))
        if len(self.codes) > self._size:
            known, sizes = np.array(sorted(self.counts.items())).T
            ranks = self._lots * sizes[np.searchsorted(known, self.codes)]
            kept = np.argpartition(ranks, self._size)[: self._size]
            self.xyz, self.codes, self._lots = self.xyz[kept], self.codes[kept], self._lots[kept]
            self.values = self.values[kept]


def count_codes(codes: np.ndarray) -> dict[int, int]:
    """How many times each code occurs."""
    if (
        len(codes) and codes.min() >= 0 and codes.max() < _COUNTED_CODES
    ):  # Far quicker than sorting.
        counts = np.bincount(codes)
        return {int(code): int(counts[code]) for code in np.flatnonzero(counts)}
    return dict(zip(*(column.tolist() for column in np.unique(codes, return_counts=True))))
