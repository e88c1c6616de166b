"""The plan and the profile of a picture."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from .painting import Painting
from .raster import rasterise
from .regions import Z_AXIS, Axis, Frame, Region

DPI = 110
_PIXELS_AN_INCH = 0.85 * DPI  # Fewer than a panel has, so that resampling drops no wire.
# The least and the greatest height of a panel, as shares of its width.
_FLATTEST, _TALLEST = 0.2, 0.5
_HIGHEST_ROOM = 10.0  # Metres. A forest has a "ceiling" too, and wires above it.


def panel_heights(region: Region, frame: Frame, width: float) -> list[float]:
    """Inches for the plan, if there is one, and the profile: true to scale, within reason."""
    length, breadth, height = frame.limits[1] - frame.limits[0]
    extents = [breadth, height] if region.has_plan else [height]
    return [float(np.clip(extent / length, _FLATTEST, _TALLEST) * width) for extent in extents]


def draw_panels(
    panels: np.ndarray, painting: Painting, region: Region, frame: Frame, width: float
) -> None:
    """Fill the axes in `panels`, one for each of `panel_heights`, which are `width` inches wide."""
    colours, on_top = painting.colours()[frame.shown], painting.on_top[frame.shown]
    from_above = from_the_side = np.ones(len(frame.xyz), bool)
    unit = (frame.xyz - frame.limits[0]) / (frame.limits[1] - frame.limits[0])
    is_low = frame.limits[1, 2] - frame.limits[0, 2] < _HIGHEST_ROOM
    if region.is_whole and is_low and not painting.shows_faults and _has_ceiling(unit):
        # Without the ceiling, and without the near wall.
        from_above, from_the_side = unit[:, 2] < 0.72, unit[:, 1] > 0.15
        on_top = np.zeros_like(on_top)

    heights = panel_heights(region, frame, width)
    draw = partial(rasterise, rare_dot=2 if painting.shows_faults else 1)
    if region.has_plan:
        inches = _true_to_scale(frame.limits, np.array([width, heights[0]]))
        points = frame.xyz[from_above], colours[from_above], on_top[from_above]
        image = draw(*points, frame.limits, inches * _PIXELS_AN_INCH)
        _show(panels[0], image, frame.limits, inches, (region.x_axis, region.y_axis))
        panels[0].set_ylabel(f'plan: {region.y_axis.label}')

    view, limits = _from_the_side(frame.xyz), np.sort(_from_the_side(frame.limits), axis=0)
    length, height, _ = limits[1] - limits[0]
    inches = np.array([width, heights[-1]])
    if height / length >= _FLATTEST:  # Only a long, low profile is stretched.
        inches = _true_to_scale(limits, inches)
    points = view[from_the_side], colours[from_the_side], on_top[from_the_side]
    # Heights are read off a profile, so its dots stay small.
    image = draw(*points, limits, inches * _PIXELS_AN_INCH, largest_dot=2.5)
    _show(panels[-1], image, limits, inches, (region.x_axis, Z_AXIS))
    panels[-1].set(xlabel=region.x_axis.label, ylabel=f'profile: {Z_AXIS.label}')


def _from_the_side(xyz: np.ndarray) -> np.ndarray:
    """The coordinates to the right, up, and towards an eye that looks along y."""
    return xyz[:, [0, 2, 1]] * (1, 1, -1)


def _true_to_scale(limits: np.ndarray, room: np.ndarray) -> np.ndarray:
    extents = (limits[1] - limits[0])[:2]
    return extents * (room / extents).min()


def _show(
    panel: Axes, image: np.ndarray, limits: np.ndarray, inches: np.ndarray, axes: tuple[Axis, Axis]
) -> None:
    (left, right), (bottom, top) = (axis.number_at(ends) for axis, ends in zip(axes, limits.T))
    extent = (left, right, bottom, top)
    panel.imshow(image, origin='lower', extent=extent, aspect='auto', interpolation='nearest')
    panel.set_box_aspect(inches[1] / inches[0])
    panel.ticklabel_format(useOffset=False, style='plain')  # Whole coordinates, as a GIS has them.


def _has_ceiling(unit: np.ndarray) -> bool:
    """Whether most of the plan has points both at the very top and at the very bottom."""
    cells = (unit[:, :2] * 12).astype(int) @ (13, 1)
    covered = np.intersect1d(cells[unit[:, 2] > 0.8], cells[unit[:, 2] < 0.2])
    return len(covered) > 0.6 * len(np.unique(cells))
