"""Cutting a track that ran on through a pole or a tower, where the kink was slight.

A wire only ever bends upwards. So where two curves fit far better than one, and meet in a peak,
something holds it up.
"""

import numpy as np

from .strands import Strand

_EXACT = 0.06  # A fit with a smaller error hides no kink.
_LEAST_POINTS = 6  # On each side,
_SHORTEST = 9.0  # over this many metres.
_CUTS = 40
_LEAST_GAIN = 25.0  # In variances of the points.
_MOST_LEFT = 0.75  # Of the one curve's squared error.
_LEAST_ANGLE = 0.02
_STEP = 0.7  # In height, between the two curves.


def fit_between_kinks(xyz: np.ndarray, heading: np.ndarray, tolerance: np.ndarray) -> list[Strand]:
    strand = Strand.fit(xyz, heading, tolerance)
    s = strand.curve.along(xyz)
    cut = _kink(s, strand.curve.residuals(xyz)[:, 1]) if strand.error > _EXACT else None
    if cut is None:
        return [strand]
    parts = xyz[s < cut], xyz[s >= cut]
    return [piece for part in parts for piece in fit_between_kinks(part, heading, tolerance)]


def _kink(s: np.ndarray, up: np.ndarray) -> float | None:
    """Where points that are `up` from one curve are best parted between two parabolas."""
    if len(s) < 2 * _LEAST_POINTS:
        return None
    order, scale = np.argsort(s), np.ptp(s)
    s, up = s[order], up[order]
    cuts = np.unique(np.linspace(_LEAST_POINTS, len(s) - _LEAST_POINTS, _CUTS).astype(int))
    cuts = cuts[(s[cuts - 1] - s[0] > _SHORTEST) & (s[-1] - s[cuts] > _SHORTEST)]
    if not len(cuts):
        return None
    basis = np.vander(s / scale, 3, increasing=True)
    sums = np.cumsum(basis[:, :, None] * np.column_stack([basis, up])[:, None], axis=0)
    sides = np.stack([sums[cuts - 1], sums[-1] - sums[cuts - 1]])  # (2, cuts, 3, 4)
    terms = np.linalg.solve(sides[..., :3] + 1e-9 * np.eye(3), sides[..., 3:])[..., 0]
    gains = (terms * sides[..., 3]).sum(axis=(0, 2))
    best, before = gains.argmax(), up @ up
    after = before - gains[best]
    place = (s[cuts[best] - 1] + s[cuts[best]]) / 2
    change = np.polynomial.Polynomial(terms[1, best] - terms[0, best])
    is_peak = change.deriv()(place / scale) / scale < -_LEAST_ANGLE
    is_better = gains[best] > _LEAST_GAIN * after / (len(s) - 6) and after < _MOST_LEFT * before
    return float(place) if is_better and is_peak and abs(change(place / scale)) < _STEP else None
