"""Pictures of clouds and scores. They need no display."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from .. import asprs
from ..errors import InputError
from ..files import atomic_path
from .raster import RARE_SHARE, along_main_axis, rasterise, view_limits, within
from .scores import Scores

_DPI = 110
_WIDTH = 13.0  # Inches for the views, without their labels.
_FLATTEST = 0.2  # The least height of a view, as a share of its width.
_PLAN, _PROFILE = [0, 1, 2], [0, 2, 1]  # The axes that point right, up, and at the eye.
# By name and not by code: 6 is a building in a survey, but a door in S3DIS.
_COLOURS = {
    asprs.NAMES[0]: '#c8c8c8',
    asprs.NAMES[asprs.OTHER]: '#8c8c94',
    asprs.NAMES[asprs.GROUND]: '#dcc29a',
    asprs.NAMES[asprs.LOW_VEGETATION]: '#c5dd7a',
    asprs.NAMES[asprs.MEDIUM_VEGETATION]: '#7cc45a',
    asprs.NAMES[asprs.HIGH_VEGETATION]: '#2f8f46',
    asprs.NAMES[asprs.BUILDING]: '#e2593f',
    asprs.NAMES[asprs.NOISE]: '#ff2fd0',
    asprs.NAMES[asprs.WIRE]: '#1546e0',
    asprs.NAMES[asprs.TOWER]: '#15151a',
    'vegetation': '#3f9f4a',
    'water': '#6cc8ee',
    'bridge': '#8d5fc2',
}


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
    counts: Mapping[int, int] | None = None,
) -> None:
    """Draw a plan above a profile along the cloud's main axis; by height if `labels` is None.

    For a thinned cloud, `counts` gives each class's size before thinning.
    """
    xyz, shown, limits = _framed(xyz)
    with _figure(path, _WIDTH + 2.5, sum(_view_heights(limits, _WIDTH)) + 1.6) as figure:
        axes = figure.subplots(2, height_ratios=_view_heights(limits, _WIDTH))
        if labels is None:
            scale = ScalarMappable(Normalize(*limits[:, 2]), 'viridis')
            colours, rare = scale.to_rgba(xyz[:, 2])[:, :3], np.zeros(len(xyz), bool)
            figure.colorbar(scale, ax=axes, label='z (m)', shrink=0.6)
        else:
            palette = _add_legend(figure, labels[shown], names)
            colours, rare = _paint(labels[shown], palette, counts)
        _draw_views(axes, xyz, colours, rare, limits, _WIDTH)
        left_out = '(stray points not shown)'
        figure.suptitle(title if shown.all() else f'{title}  {left_out}')


def draw_comparison(
    path: Path, xyz: np.ndarray, truth: np.ndarray, predicted: np.ndarray, names: Mapping[int, str]
) -> None:
    """Draw the truth beside the prediction. A room is cut open, to show what is in it."""
    xyz, shown, limits = _framed(xyz)
    truth, predicted = truth[shown], predicted[shown]
    width = _WIDTH * 0.55
    with _figure(path, 2 * width + 3.5, sum(_view_heights(limits, width)) + 1.6) as figure:
        axes = figure.subplots(2, 2, height_ratios=_view_heights(limits, width))
        palette = _add_legend(figure, np.concatenate([truth, predicted]), names)
        for column, labels, title in zip(axes.T, (truth, predicted), ('truth', 'prediction')):
            _draw_views(column, xyz, *_paint(labels, palette), limits, width)
            column[0].set_title(title)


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
        figure = Figure((width, height), dpi=_DPI, layout='constrained')
        yield figure
        with atomic_path(path) as draft:
            figure.savefig(draft)


def _framed(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points to show in the picture's axes, a mask of them, and the limits of the views."""
    shown = np.isfinite(xyz).all(axis=1)
    turned = along_main_axis(xyz[shown])
    limits = view_limits(turned)
    shown[shown] = inside = within(turned, limits)
    return turned[inside], shown, limits


def _view_heights(limits: np.ndarray, width: float) -> list[float]:
    """Inches for the plan and the profile: true to scale, within reason."""
    length, *others = limits[1] - limits[0]
    return [float(np.clip(extent / length, _FLATTEST, 0.5) * width) for extent in others]


def _add_legend(figure: Figure, labels: np.ndarray, names: Mapping[int, str]) -> dict[int, tuple]:
    """List the classes that are present, and return their colours."""
    present = np.unique(labels).tolist()
    spare = matplotlib.colormaps['tab20'](np.r_[0:20:2, 1:20:2])
    # Absent classes keep their turn, so that a class has one colour in every picture of a set.
    names = {code: f'class {code}' for code in present} | dict(names)
    turns = cycle(spare)
    colours = {code: _COLOURS.get(names[code]) or next(turns) for code in sorted(names)}
    palette = {code: to_rgb(colours[code]) for code in present}
    texts = [names[code] for code in present]
    if present:
        patches = [Patch(color=colour) for colour in palette.values()]
        figure.legend(patches[:40], texts[:40], loc='outside right center', frameon=False)
    return palette


def _paint(
    labels: np.ndarray, palette: dict[int, tuple], counts: Mapping[int, int] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's colour, and whether its class is rare."""
    codes, index, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if counts is not None:
        sizes = np.array([counts[code] for code in codes])
    colours = np.array([palette[code] for code in codes]).reshape(-1, 3)
    return colours[index], (sizes < RARE_SHARE * sizes.sum())[index]


def _draw_views(
    axes: np.ndarray,
    xyz: np.ndarray,
    colours: np.ndarray,
    rare: np.ndarray,
    limits: np.ndarray,
    width: float,
) -> None:
    plan, profile = axes
    from_above = from_the_side = np.ones(len(xyz), bool)
    unit = (xyz - limits[0]) / (limits[1] - limits[0])
    if _has_ceiling(unit):
        from_above, from_the_side = unit[:, 2] < 0.72, unit[:, 1] > 0.15
        rare = np.zeros_like(rare)
    heights = _view_heights(limits, width)
    facing = xyz * (1, -1, 1), np.sort(limits * (1, -1, 1), axis=0)
    views = [(plan, _PLAN, from_above, xyz, limits), (profile, _PROFILE, from_the_side, *facing)]
    for (panel, order, kept, points, corners), height in zip(views, heights):
        view, bounds = points[kept][:, order], corners[:, order]
        extents = np.diff(bounds[:, :2], axis=0)[0]
        # Only a long, low profile is stretched.
        stretched = panel is profile and extents[1] / extents[0] < _FLATTEST
        inches = np.array([width, height])
        inches = inches if stretched else extents * (inches / extents).min()
        # Fewer pixels than the panel has, so that resampling drops no wire.
        image = rasterise(view, colours[kept], rare[kept], bounds, inches * _DPI * 0.85)
        _show(panel, image, bounds, stretched)
    plan.set_ylabel('plan: across (m)')
    profile.set(xlabel='along (m)', ylabel='profile: z (m)')


def _show(panel: Axes, image: np.ndarray, bounds: np.ndarray, stretched: bool) -> None:
    (left, bottom), (right, top) = bounds[:, :2]
    panel.imshow(
        image,
        origin='lower',
        extent=(left, right, bottom, top),
        aspect='auto' if stretched else 'equal',
        interpolation='nearest',
    )


def _has_ceiling(unit: np.ndarray) -> bool:
    """Whether most of the plan has points both at the very top and at the very bottom."""
    cells = (unit[:, :2] * 12).astype(int) @ (13, 1)
    covered = np.intersect1d(cells[unit[:, 2] > 0.8], cells[unit[:, 2] < 0.2])
    return len(covered) > 0.6 * len(np.unique(cells))
