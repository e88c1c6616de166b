"""Street wires that hang side by side, nearer than their points are to each other.

Traced one by one, their curves weave from wire to wire. But the wires are parallel, so there is one
way to look along them in which all their points fall into sharp columns.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy import ndimage

from .catenary import Belief, fit_catenary
from .clusters import components
from .grid import groups_of
from .hanging import Hung, fitted_again
from .joints import Face, fixings_of
from .store import Store
from .strands import Strand
from .supports import Supports
from .tracks import BUNDLE, TIGHT

_CLOSE = 1.3
_SPARSE = 1.0  # Metres between points. Denser wires are traced rightly.
_VIEWS = np.linspace(-0.6, 0.6, 25)  # Sideways shifts, from the middle of the span to its ends.
_MARGIN = 0.3
_MOST_POINTS = 200
_BIN = 0.025
_BLUR = 0.06
_LEAST_APART = 0.25
_LEAST_POINTS = 4
_ALIKE = Belief(constant_doubt=0.02, swing_doubt=np.radians(1), drift_doubt=0.001)


def untangle(wires: list[Hung], supports: Supports, store: Store) -> list[Hung]:
    result = [wire for wire in wires if wire.towers == (None, None)]
    spans: dict[frozenset[Face], list[Hung]] = {}
    for wire in wires:
        if faces := frozenset(face for face, _ in fixings_of(0, wire, supports)):
            spans.setdefault(faces, []).append(wire)
    for faces, span in spans.items():
        if not any(supports[tower].is_pole for tower, _ in faces):
            result += _bundled(span, store)
            continue
        pairs = [(i, j) for i, j in combinations(range(len(span)), 2) if _close(span[i], span[j])]
        for members in groups_of(components(len(span), np.array(pairs))):
            group = [span[index] for index in members]
            is_sparse = len(group) > 1 and max(wire.strand.spacing for wire in group) > _SPARSE
            # Poles carry no bundles: those are two wires.
            has_pair = any(wire.strand.half_size[0] for wire in group)
            result += _by_columns(group, store) if is_sparse or has_pair else group
    return result


def _bundled(span: list[Hung], store: Store) -> list[Hung]:
    """Between towers, wires that run a hand apart are the conductors of one sparse bundle."""
    wires: list[Hung] = []
    for wire in span:
        path = wire.strand.curve.at(np.linspace(*wire.seen, 5))
        for number, other in enumerate(wires):
            offsets = other.strand.curve.residuals(path)
            if np.hypot(*offsets.T).max() < BUNDLE:
                tolerance = (other.strand.tolerance + np.abs(offsets.mean(axis=0))).clip(max=BUNDLE)
                wider = replace(other, strand=replace(other.strand, tolerance=tolerance))
                wires[number] = fitted_again(wider, store, other.strand.belief, margin=0.15)
                break
        else:
            wires.append(wire)
    return wires


def _close(one: Hung, other: Hung) -> bool:
    """`other` has fewer points, and is judged only where it has them."""
    path = other.strand.curve.at(np.linspace(*other.seen, 9))
    aside, above = np.median(np.abs(one.strand.curve.residuals(path)), axis=0)
    return bool(aside < _CLOSE and above < _LEAST_APART)


def _by_columns(group: list[Hung], store: Store) -> list[Hung]:
    first = max(group, key=lambda wire: wire.strand.length)
    cells, heading = first.strand.cells(3), first.strand.curve.frame.heading
    points = store.wire_candidates(cells)
    xyz = points.xyz[np.any([wire.strand.holds(points.xyz, 0.4) for wire in group], axis=0)]
    common = fit_catenary(xyz, heading, noise=(_CLOSE, TIGHT[1] / 3))
    left, up = common.residuals(xyz).T
    is_level = np.abs(up) < TIGHT[1]
    if is_level.sum() < 0.8 * sum(wire.strand.points for wire in group):
        return group
    xyz = xyz[is_level]
    share = np.interp(
        first.strand.curve.along(xyz), [first.strand.start, first.strand.end], [-1, 1]
    )
    turns, bows = (shifts.reshape(-1, 1) for shifts in np.meshgrid(_VIEWS, _VIEWS))
    some = slice(None, None, 1 + len(xyz) // _MOST_POINTS)
    views = left[is_level][some] - turns * share[some] - bows * share[some] ** 2
    best = (densities(views, _BIN) ** 2).sum(axis=1).argmax()
    view = left[is_level] - turns[best] * share - bows[best] * share**2
    (density,) = densities(view[None], _BIN)
    highest_near = ndimage.maximum_filter1d(density, 2 * int(_LEAST_APART / _BIN))
    peaks = np.flatnonzero((density == highest_near) & (density > 0))
    misses = np.abs(view[:, None] - (view.min() - _MARGIN + (peaks + 0.5) * _BIN))
    column = np.where(misses.min(axis=1) < TIGHT[0], misses.argmin(axis=1), -1)
    columns = [np.flatnonzero(column == number) for number in range(len(peaks))]
    # Leaves beside the wires make small columns of their own.
    least = max(_LEAST_POINTS, 0.25 * max(map(len, columns)))
    columns = [own for own in columns if len(own) >= least]
    if len(columns) < 2:
        return group
    # With the columns' own offsets taken out, all the points show the shape that they share.
    left_axis = common.frame.axes[1]
    merged = [xyz[own] - view[own].mean() * left_axis for own in columns]
    shared = fit_catenary(np.concatenate(merged), heading, TIGHT / 3)
    belief = replace(_ALIKE, constant=shared.constant, swing=shared.swing, drift=shared.drift)
    return [first.fitted(Strand.fit(xyz[own], heading, TIGHT, belief)) for own in columns]


def densities(views: np.ndarray, step: float) -> np.ndarray:
    """Of the points across the span in each view, with a margin on each side."""
    bins = ((views - views.min(axis=1, keepdims=True) + _MARGIN) / step).astype(int)
    width = bins.max() + int(_MARGIN / step)
    counts = np.bincount(
        (bins + width * np.arange(len(views))[:, None]).ravel(), None, width * len(views)
    )
    return ndimage.gaussian_filter1d(
        counts.reshape(-1, width).astype(float), _BLUR / step, truncate=3
    )
