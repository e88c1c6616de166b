"""Finding several wires at once, from where they start and a few points of each.

The wires of a span are one curve, moved to each of their starts:

    left(s) = left_0 + drift s + bow s^2        up(s) = up_0 + slope s + bend s^2

The wind ties the bow to the bend, so a shape is (drift, slope, bend), and any two points give one.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..compiling import kernel

_DRAWS = 6000
_MOST_SHAPES = 600
_SHELL = 3.0  # Doubtful points within this many tolerances, but on no wire, are clutter,
_CLUTTER = 0.25  # and each takes this share of its worth away.


@dataclass(frozen=True)
class Pattern:
    starts: np.ndarray  # (K, 2) Left and up.
    tolerance: np.ndarray  # Likewise.
    bow: float  # For each unit of bend.

    def offsets(self, shape: np.ndarray, s: np.ndarray) -> np.ndarray:
        """From a start (N, 2)."""
        drift, slope, bend = shape
        return np.column_stack([drift * s + self.bow * bend * s**2, slope * s + bend * s**2])

    def owners(self, shape: np.ndarray, local: np.ndarray) -> np.ndarray:
        """The wire that each point (s, left, up) is on, or -1."""
        seen = local[:, 1:] - self.offsets(shape, local[:, 0])
        misses = np.linalg.norm((seen[:, None] - self.starts) / self.tolerance, axis=2)
        return np.where(misses.min(axis=1) < 1, misses.argmin(axis=1), -1)

    def search(
        self,
        local: np.ndarray,
        worths: np.ndarray,
        judge: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
        guesses: np.ndarray,
    ) -> tuple[np.ndarray, float, float]:
        """The best shape, its length, and the worth of its points less its cost.

        A sure point is worth 1. `judge` gives the cost and the length of each of some shapes.
        """
        shapes = np.vstack([guesses, self._drawn(local, worths)])
        costs, lengths = judge(shapes)
        kept = np.flatnonzero(np.isfinite(costs))[:_MOST_SHAPES]
        if not len(kept):
            return np.zeros(3), 0, 0
        shapes, lengths = shapes[kept], lengths[kept]
        scores = _scores(shapes, lengths, self.bow, self.starts, self.tolerance, local, worths)
        best = (scores - costs[kept]).argmax()
        return shapes[best], lengths[best], scores[best] - costs[kept[best]]

    def through(self, end: np.ndarray, bends: np.ndarray) -> np.ndarray:
        """The shapes with these bends that move each start by (s, left, up)."""
        s, left, up = end
        return np.column_stack([left / s - self.bow * bends * s, up / s - bends * s, bends])

    def _drawn(self, local: np.ndarray, worths: np.ndarray) -> np.ndarray:
        """The shapes through pairs of points, each on a wire drawn at random."""
        rng = np.random.default_rng(0)
        draws = min(_DRAWS, 2 * (len(local) * len(self.starts)) ** 2)
        pairs = rng.choice(len(local), (draws, 2), p=worths**3 / (worths**3).sum())
        pairs = pairs[local[pairs[:, 0], 0] + 1 < local[pairs[:, 1], 0]]
        wires = rng.integers(len(self.starts), size=pairs.shape)
        s = local[pairs, 0].T
        left, up = (local[pairs, 1:] - self.starts[wires]).T / s
        bend = (up[1] - up[0]) / (s[1] - s[0])
        drift = left - self.bow * bend * s
        agree = np.abs(drift[1] - drift[0]) * s[0] < 1.5 * self.tolerance[0]
        return np.column_stack([drift[1], up[0] - bend * s[0], bend])[agree]


@kernel
def _scores(
    shapes: np.ndarray,
    lengths: np.ndarray,
    bow: float,
    starts: np.ndarray,
    tolerance: np.ndarray,
    local: np.ndarray,
    worths: np.ndarray,
) -> np.ndarray:
    scores = np.zeros(len(shapes))
    for n in range(len(shapes)):
        drift, slope, bend = shapes[n, 0], shapes[n, 1], shapes[n, 2]
        for i in range(len(local)):
            s, least = local[i, 0], np.inf
            if s > lengths[n]:
                continue
            left = local[i, 1] - (drift + bow * bend * s) * s
            up = local[i, 2] - (slope + bend * s) * s
            for k in range(len(starts)):
                aside = (left - starts[k, 0]) / tolerance[0]
                least = min(least, aside**2 + ((up - starts[k, 1]) / tolerance[1]) ** 2)
            if least < 1:
                scores[n] += worths[i] * (1 - least)
            elif least < _SHELL**2 and worths[i] < 1:
                scores[n] -= _CLUTTER * worths[i]
    return scores
