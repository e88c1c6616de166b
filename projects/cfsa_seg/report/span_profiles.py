"""Each span from the side and from above."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from ..powerline.results import Encroachment, Findings, Tower, Unchecked, Wire
from .sketch import WIDTH, Canvas, Labels, Mark

_SIDE_BOX = {'left': 52, 'top': 18, 'right': WIDTH - 12, 'bottom': 218}
_PLAN_BOX = {'left': 52, 'top': 228, 'right': WIDTH - 12, 'bottom': 298}
_CURVE_POINTS, _GROUND_POINTS = 21, 120  # As many as the eye can tell apart.
_BESIDE = 20.0  # Metres in plan from a wire: about the width of a large tower.
_SIDE, _PLAN = [0, 2], [0, 1]


@dataclass(frozen=True)
class Span:
    name: str
    wires: list[Wire]
    encroachments: list[Encroachment]  # Nearest first.
    unchecked: list[Unchecked]  # Beside it. One may be a wire of this span that was not fitted.

    @property
    def longest(self) -> Wire:
        return max(self.wires, key=lambda wire: wire.length)

    @property
    def lowest(self) -> Wire:
        """The wire that comes nearest to the ground."""
        return min(self.wires, key=lambda wire: np.nan_to_num(wire.least_height, nan=np.inf))

    @property
    def ends(self) -> np.ndarray:
        """(2, 3) the middle of the wires' starts, and of their ends."""
        return np.mean([wire.curve[[0, -1]] for wire in self.wires], axis=0)

    @property
    def is_cut(self) -> bool:
        return any(None in wire.towers for wire in self.wires)


class Profile(NamedTuple):
    side: Canvas
    plan: Canvas
    ground: list[str]  # A polygon for each stretch of it.
    wires: list[tuple[Wire, str, str]]  # With their polylines in the side view and in the plan.
    towers: list[Mark]  # From the top to the foot.
    objects: list[tuple[Mark, list[float]]]  # From the object to the wire; its place in the plan.
    least_height: Mark | None  # From the ground to the wire.


def spans_of(findings: Findings) -> list[Span]:
    wires, encroachments = defaultdict(list), defaultdict(list)
    for wire in findings.wires:
        wires[wire.span].append(wire)
    for encroachment in findings.encroachments:
        encroachments[encroachment.span].append(encroachment)
    # Their middles, since a place that only ends at a span's tower belongs to the next span.
    middles = [shapely.Point((place.start + place.end) / 2) for place in findings.unchecked]
    places = shapely.STRtree(middles)
    spans = []
    for name, side_by_side in wires.items():
        chords = shapely.MultiLineString([wire.curve[[0, -1]] for wire in side_by_side])
        beside = sorted(places.query(chords, 'dwithin', distance=_BESIDE))
        unchecked = [findings.unchecked[row] for row in beside]
        spans.append(Span(name, side_by_side, encroachments[name], unchecked))
    return spans


def profile_of(span: Span, towers: Mapping[str, Tower]) -> Profile:
    start, end = span.ends
    heading = np.arctan2(end[1] - start[1], end[0] - start[0])
    cos, sin = np.cos(heading), np.sin(heading)
    turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])

    def local(*points: np.ndarray) -> np.ndarray:
        """Along the span, to its left, and up."""
        return (np.vstack(points) - (*start[:2], 0)) @ turn

    curves = [local(_thinned(wire.curve, _CURVE_POINTS)) for wire in span.wires]
    lowest = span.lowest
    ground = _thinned(local(np.column_stack([lowest.curve[:, :2], lowest.ground])), _GROUND_POINTS)
    names = dict.fromkeys(name for wire in span.wires for name in wire.towers if name)
    masts = {name: local(_top_of(towers[name]), towers[name].position) for name in names}
    gaps = {found.name: local(found.position, found.wire_position) for found in span.encroachments}
    drop = local(lowest.least_height_at - (0, 0, lowest.least_height), lowest.least_height_at)
    side, plan = _canvases(np.vstack([*curves, ground, *masts.values(), *gaps.values()]))

    labels = Labels()
    least_height = None
    if np.isfinite(lowest.least_height):
        least_height = labels.mark(f'{lowest.least_height:.2f} m', side.place(drop[:, _SIDE]))
    return Profile(
        side,
        plan,
        ground=_ground_polygons(side, ground[:, _SIDE]),
        wires=[
            (wire, side.polyline(curve[:, _SIDE]), plan.polyline(curve[:, _PLAN]))
            for wire, curve in zip(span.wires, curves)
        ],
        towers=[labels.mark(name, side.place(mast[:, _SIDE])) for name, mast in masts.items()],
        objects=[
            (labels.mark(name, side.place(gap[:, _SIDE])), plan.place(gap[0, _PLAN]).tolist())
            for name, gap in gaps.items()
        ],
        least_height=least_height,
    )


def _canvases(points: np.ndarray) -> tuple[Canvas, Canvas]:
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    margin = np.maximum((high - low) * (0.03, 0.15, 0.1), 1)
    low, high = low - margin, high + margin
    return Canvas(low[_SIDE], high[_SIDE], **_SIDE_BOX), Canvas(
        low[_PLAN], high[_PLAN], **_PLAN_BOX
    )


def _ground_polygons(side: Canvas, ground: np.ndarray) -> list[str]:
    """Where the ground is unknown, none is drawn."""
    polygons = []
    for known in np.ma.clump_unmasked(np.ma.masked_invalid(ground[:, 1])):
        stretch = ground[known]
        foot = [(stretch[-1, 0], side.low[1]), (stretch[0, 0], side.low[1])]
        polygons.append(side.polyline(np.vstack([stretch, foot])))
    return polygons


def _top_of(tower: Tower) -> np.ndarray:
    return tower.position + (0, 0, tower.height)


def _thinned(points: np.ndarray, most: int) -> np.ndarray:
    return points[np.linspace(0, len(points) - 1, min(most, len(points))).round().astype(int)]
