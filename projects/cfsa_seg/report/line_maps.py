"""A map of a whole survey and, for a large one, sheets that each show about a dozen spans."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from ..powerline.results import Findings
from .sketch import WIDTH, Canvas, Labels, Mark
from .span_profiles import Span

_HEIGHT = 520
_SHAPE = np.array([1, _HEIGHT / WIDTH])
_SPANS_ACROSS_A_SHEET = 10
_NARROWEST, _NARROWEST_SHEET = 100.0, 600.0  # Metres.


class _Feature(NamedTuple):
    kind: str  # One of _KINDS.
    name: str
    ends: np.ndarray  # (2, 2) The same place twice, unless it is a line.


_KINDS = ('unchecked', 'object', 'tower', 'span')  # In order of their claim to a label.


class Map(NamedTuple):
    canvas: Canvas
    marks: dict[str, list[Mark]]  # By kind.
    centre: np.ndarray  # (3,) metres

    @property
    def scale_bar(self) -> tuple[float, str]:
        """Its length in the drawing, and on the ground."""
        most = (self.canvas.high[0] - self.canvas.low[0]) / 4
        power = 10 ** np.floor(np.log10(most))
        metres = max(step * power for step in (1, 2, 5) if step * power <= most)
        text = f'{metres / 1000:g} km' if metres >= 1000 else f'{metres:g} m'
        return round(metres * self.canvas.units_a_metre[0], 1), text


def maps_of(findings: Findings, spans: Sequence[Span]) -> list[Map]:
    """The whole survey first, then any sheets. There is no map of nothing."""
    placed = [
        *(('unchecked', place.name, [place.start, place.end]) for place in findings.unchecked),
        *(('object', found.name, [found.position] * 2) for found in findings.encroachments),
        *(('tower', tower.name, [tower.position] * 2) for tower in findings.towers),
        *(('span', span.name, span.ends) for span in spans),
    ]
    if not placed:
        return []
    xyz = np.array([ends for _, _, ends in placed])
    features = [_Feature(kind, name, ends[:, :2]) for (kind, name, _), ends in zip(placed, xyz)]
    low, high = xyz.min(axis=(0, 1)), xyz.max(axis=(0, 1))
    centre = (low + high) / 2
    width = max(1.25 * ((high - low)[:2] / _SHAPE).max(), _NARROWEST)
    # A line that runs east and west needs less height.
    height = np.clip(1.25 * (high - low)[1], width / 4, width * _SHAPE[1])
    maps = [_map(features, centre, np.array([width, height]))]

    usual_span = np.median([span.longest.length for span in spans]) if spans else 0
    sheet = max(_SPANS_ACROSS_A_SHEET * usual_span, _NARROWEST_SHEET) * _SHAPE
    if width > 2 * sheet[0]:
        index = shapely.STRtree(shapely.linestrings(xyz[:, :, :2]))
        cells = np.unique((xyz.mean(axis=1) - low)[:, :2] // sheet, axis=0)
        size = 1.1 * sheet  # Sheets overlap, so that nothing is lost at an edge.
        for middle in low[:2] + (cells + 0.5) * sheet:
            near = np.sort(index.query(shapely.box(*(middle - size / 2), *(middle + size / 2))))
            maps.append(_map([features[row] for row in near], np.append(middle, centre[2]), size))
    return maps


def _map(features: Sequence[_Feature], centre: np.ndarray, size: np.ndarray) -> Map:
    bottom = round(WIDTH * size[1] / size[0])
    low, high = centre[:2] - size / 2, centre[:2] + size / 2
    canvas = Canvas(low, high, left=0, top=0, right=WIDTH, bottom=bottom)
    labels = Labels()
    marks: dict[str, list[Mark]] = {kind: [] for kind in _KINDS}
    for feature in features:
        (x, y), (x2, y2) = canvas.place(feature.ends).tolist()
        has_room = labels.has_room((x + x2) / 2, (y + y2) / 2)
        marks[feature.kind].append(Mark(feature.name, x, y, x2, y2, has_room))
    return Map(canvas, marks, centre)
