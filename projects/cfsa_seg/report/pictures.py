"""Pictures of clouds and scores. They need no display."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Patch

from ..errors import InputError
from ..files import atomic_path
from .painting import Layer, Painting, paint_classes, paint_heights
from .panels import DPI, draw_panels, panel_heights
from .regions import Region
from .scores import Scores

MAX_POINTS = 1_500_000  # A few for each pixel.
_WIDTH = 13.0  # Inches for the views, without their labels.
_LONGEST_LEGEND = 40


def check_picture_path(path: Path) -> None:
    """Refuse a name that says no picture format, before any work is done for it."""
    if path.suffix[1:].lower() not in FigureCanvasAgg.get_supported_filetypes():
        raise InputError(f'{path}: name the picture .png, .jpg, .svg or .pdf')


def draw_cloud(
    path: Path,
    xyz: np.ndarray,
    labels: np.ndarray | None,
    names: Mapping[int, str],
    title: str = '',
) -> None:
    """Draw a plan above a profile along the cloud's main axis; by height if `labels` is None."""
    painting = paint_heights(xyz, len(xyz)) if labels is None else paint_classes(xyz, labels, names)
    draw_painting(path, painting, Region(), title)


def draw_painting(path: Path, painting: Painting, region: Region, title: str) -> None:
    frame = region.frame(painting.xyz)
    heights = panel_heights(region, frame, _WIDTH)
    with _figure(path, _WIDTH + 3.5, sum(heights) + 1.6) as figure:
        axes = figure.subplots(len(heights), height_ratios=heights, squeeze=False)[:, 0]
        draw_panels(axes, painting, region, frame, _WIDTH)
        if painting.scale:
            scale = painting.scale
            figure.colorbar(scale.mappable, ax=axes, label=scale.name, shrink=0.6, panchor=False)
        else:
            _add_legend(figure, painting.layers, [layer.label for layer in painting.layers])
        captions = filter(None, [region.caption, painting.caption, frame.caption])
        figure.suptitle(f'{title}\n{"; ".join(captions)}'.strip())


def draw_comparison(
    path: Path, xyz: np.ndarray, truth: np.ndarray, predicted: np.ndarray, names: Mapping[int, str]
) -> None:
    """Draw the truth beside the prediction. A room is cut open, to show what is in it."""
    region, width = Region(), _WIDTH * 0.55
    frame = region.frame(xyz)
    heights = panel_heights(region, frame, width)
    # With the same names, a class has the same colour on both sides.
    names = {code: f'class {code}' for code in np.union1d(truth, predicted).tolist()} | dict(names)
    with _figure(path, 2 * width + 3.5, sum(heights) + 1.6) as figure:
        axes = figure.subplots(2, 2, height_ratios=heights)
        layers: dict[str, Layer] = {}
        for column, labels, title in zip(axes.T, (truth, predicted), ('truth', 'prediction')):
            painting = paint_classes(xyz, labels, names)
            draw_panels(column, painting, region, frame, width)
            column[0].set_title(title)
            layers |= {layer.name: layer for layer in painting.layers}
        _add_legend(figure, list(layers.values()), list(layers))


def draw_confusion(path: Path, scores: Scores) -> None:
    """Draw the confusion matrix, with each row in percent of its true class."""
    percent = 100 * scores.matrix / np.maximum(scores.points, 1)[:, None]
    rows, columns = percent.shape
    with _figure(path, 3 + 0.55 * columns, 2.5 + 0.55 * rows) as figure:
        axes = figure.subplots()
        axes.imshow(percent, cmap='Blues', vmin=0, vmax=100)
        predicted = [*scores.names, 'ignored code'][:columns]
        axes.set_xticks(range(columns), predicted, rotation=45, ha='right', rotation_mode='anchor')
        axes.set_yticks(range(rows), scores.names)
        axes.set(xlabel='predicted (% of the true class)', ylabel='true')
        figure.suptitle(scores.summary())
        for row, column in np.argwhere(scores.matrix):
            value = percent[row, column]
            text = f'{value:.1f}' if value >= 0.1 else '<0.1'
            colour = 'white' if value > 55 else 'black'
            axes.text(column, row, text, ha='center', va='center', color=colour, size=9)


@contextmanager
def _figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    check_picture_path(path)
    # Names are text, whatever dollar signs they hold.
    with matplotlib.rc_context({'text.parse_math': False, 'text.usetex': False}):
        figure = Figure((width, height), dpi=DPI, layout=ConstrainedLayoutEngine(w_pad=0.2))
        yield figure
        with atomic_path(path) as draft:
            figure.savefig(draft)


def _add_legend(figure: Figure, layers: Sequence[Layer], texts: Sequence[str]) -> None:
    patches = [Patch(color=layer.colour) for layer in layers[:_LONGEST_LEGEND]]
    if patches:
        figure.legend(patches, texts[: len(patches)], loc='outside right center', frameon=False)
