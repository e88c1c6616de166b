"""Where a tower stands. Trees, stays and one-sided arms mislead some of the signs, so all vote."""

import numpy as np

_LEVEL = 1.0  # Wires of one level hang within this of each other's height.
_PEAK = 1.5  # The levels of a pole, which has no shield wire, are closer.
_STEM = 0.7
_SLICES = 12
_LEAST_IN_SLICE = 5
_LEAST_DOUBT = 0.2
_MOST_KINKS = 3  # Strain insulators shift them all alike, so more say no more.
_BELIEF = 2.0  # A guess with this standard error is as likely to be astray as right.


def find_centre(wires: np.ndarray, doubts: np.ndarray, points: np.ndarray) -> np.ndarray:
    """In plan, in a frame that looks along the line.

    `wires` (N, 3) are where they seem to be held, and `doubts` the errors of that along the line.
    """
    weight = min(1, _MOST_KINKS / len(wires))
    along = [(s, doubt, weight) for s, doubt in zip(wires[:, 0], doubts)]
    across = _level_middles(wires, points)
    points = points[np.argsort(points[:, 2], kind='stable')]
    count = min(_SLICES, max(len(points) // _LEAST_IN_SLICE, 1))
    for part in np.array_split(points, count) if len(points) else []:
        low, high = np.quantile(part[:, :2], [0.03, 0.97], axis=0, method='nearest')
        # Arms and jumpers may be lopsided.
        is_head = part[-1, 2] > wires[:, 2].min() - 1
        errors = (
            _LEAST_DOUBT + (high - low + 1) / len(part) + (high - low) * (0.12 if is_head else 0.03)
        )
        for guesses, middle, error in zip((along, across), (low + high) / 2, errors):
            guesses.append((middle, error, 1.0))
    return np.array([_vote(np.array(guesses)) for guesses in (along, across)])


def _level_middles(wires: np.ndarray, points: np.ndarray) -> list[tuple[float, float, float]]:
    """Wires hang in pairs, but for a shield wire at the very top."""
    wires = wires[np.argsort(wires[:, 2], kind='stable')]
    rises = np.diff(wires[:, 2])
    levels = np.split(wires[:, 1], np.flatnonzero(rises > _LEVEL) + 1)
    guesses = []
    for level in levels:
        middle = (level.min() + level.max()) / 2
        is_mirrored = (np.abs(level[:, None] + level - 2 * middle).min(axis=1) < 0.5).all()
        if level is levels[-1] and rises.max(initial=0) > _PEAK:
            foot = max(wires[-1, 2] - _LEVEL, points[:, 2].max(initial=0) - 2 * _LEVEL)
            peak = points[points[:, 2] > foot, 1]
            is_central = not len(peak) or abs((peak.min() + peak.max()) / 2 - middle) < 1
            weight = 2.5 if is_mirrored and is_central else 0.5
            others = wires[: -len(level), 1] - middle
            if np.ptp(level) < 1 and np.abs(others).min() > 1 and not np.ptp(np.sign(others)):
                # The arms are all on one side, unless this is one of two shield wires.
                stem = (np.abs(points[:, 1] - middle) < _STEM) & (points[:, 2] < wires[0, 2] - 1)
                weight += min(stem.sum(), _LEAST_IN_SLICE)
            guesses.append((middle, _LEAST_DOUBT, weight))
        elif np.ptp(level) > 1:
            guesses.append((middle, _LEAST_DOUBT, 1.2 if is_mirrored else 0.3))
    return [*guesses, ((wires[:, 1].min() + wires[:, 1].max()) / 2, 1.0, 1.0)]


def _vote(guesses: np.ndarray) -> float:
    """The likeliest value, from rows of a value, its error and its weight."""
    values, errors, weights = guesses.T
    odds = _BELIEF / errors * np.exp(-(((values[:, None] - values) / errors) ** 2) / 2)
    best = odds[(np.log1p(odds) @ weights).argmax()]
    return float(np.average(values, weights=weights * best / (1 + best) / errors**2))
