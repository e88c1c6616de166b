"""Points with their colours and legend, ready for a picture or a 3D view."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgb

from .colours import LOW_TO_HIGH, class_colours
from .summaries import count_codes

# A class with less than this share of the points is drawn over the others.
_RARE_SHARE = 0.04


class Layer(NamedTuple):
    """One entry of the legend."""

    name: str
    colour: str
    points: int  # Before thinning.

    @property
    def label(self) -> str:
        return f'{self.name} ({self.points:,})'


class Scale(NamedTuple):
    """A number for each point, which colours it in place of its layer."""

    name: str
    values: np.ndarray
    limits: tuple[float, float]
    colours: Sequence[str]  # Evenly spaced between the limits.

    @property
    def mappable(self) -> ScalarMappable:
        colormap = LinearSegmentedColormap.from_list(self.name, self.colours)
        return ScalarMappable(Normalize(*self.limits), colormap)


@dataclass(frozen=True)
class Painting:
    xyz: np.ndarray  # (N, 3) metres
    layers: list[Layer]
    layer_index: np.ndarray  # (N,)
    on_top: np.ndarray  # (N,) bool: the points that others must not hide
    scale: Scale | None = None
    caption: str = ''
    # Whether the points on top are faults to look for: drawn larger, and never cut away.
    shows_faults: bool = False

    def colours(self) -> np.ndarray:
        """(N, 3) red, green and blue, from 0 to 1."""
        if self.scale:
            return self.scale.mappable.to_rgba(self.scale.values)[:, :3]
        palette = np.array([to_rgb(layer.colour) for layer in self.layers]).reshape(-1, 3)
        return palette[self.layer_index]


def paint_classes(
    xyz: np.ndarray,
    labels: np.ndarray,
    names: Mapping[int, str],
    counts: Mapping[int, int] | None = None,
) -> Painting:
    """A layer for each class. For a thinned cloud, `counts` has their sizes before thinning."""
    counts = counts or count_codes(labels)
    codes = sorted(counts)
    # Absent classes keep their turn, so that a class has one colour in every picture of a set.
    names = {code: f'class {code}' for code in codes} | dict(names)
    colours = class_colours(names)
    layers = [Layer(names[code], colours[code], counts[code]) for code in codes]
    sizes = np.array([layer.points for layer in layers])
    layer_index = np.searchsorted(codes, labels)
    return Painting(xyz, layers, layer_index, (sizes < _RARE_SHARE * sizes.sum())[layer_index])


def paint_heights(xyz: np.ndarray, count: int) -> Painting:
    """For a cloud without classes, which had `count` points before thinning."""
    heights = xyz[np.isfinite(xyz[:, 2]), 2]
    # Not the very ends, or one bird would leave everything else in one colour.
    low, high = np.percentile(heights, [0.1, 99.9]) if len(heights) else (0, 1)
    return Painting(
        xyz,
        layers=[Layer('unclassified', 'grey', count)],
        layer_index=np.zeros(len(xyz), int),
        on_top=np.zeros(len(xyz), bool),
        scale=Scale('z (m)', xyz[:, 2], (low, high), LOW_TO_HIGH),
    )
