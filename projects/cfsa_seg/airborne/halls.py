"""Halls, towers and houses raised out of real ground, which keep its scan pattern; and yards."""

from dataclasses import dataclass

import numpy as np

from ..synthetic.geometry import SQUARE, direction, log_uniform, place
from . import labels as lb
from .landforms import levelling
from .patch import LEAST_GROUND, Patch

_MOST_COVERED = 0.93  # Of a scene's ground. With none left, nothing shows that a roof is one.


@dataclass(frozen=True)
class _Plot:
    """A rectangle in plan."""

    centre: np.ndarray
    heading: float
    half: np.ndarray

    def local(self, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cos, sin = direction(self.heading)
        x, y = xyz[:, 0] - self.centre[0], xyz[:, 1] - self.centre[1]
        return x * cos + y * sin, y * cos - x * sin

    def inside(self, along: np.ndarray, across: np.ndarray) -> np.ndarray:
        return np.minimum(self.half[0] - np.abs(along), self.half[1] - np.abs(across))

    def raster(self, patch: Patch) -> np.ndarray:
        return self.inside(*patch.axes(self.centre, self.heading))

    def rows(self, patch: Patch) -> np.ndarray:
        return np.flatnonzero(self.inside(*self.local(patch.xyz)) > 0)


def add_halls(patch: Patch) -> None:
    """A hall with its wings, or a few towers."""
    rng = patch.rng
    heading = rng.uniform(0, np.pi)
    if rng.random() < 0.25:
        _add_block(patch, heading)
        return
    if rng.random() < 0.2:
        for _ in range(rng.integers(1, 5)):
            plot = _Plot(patch.spot(), heading, rng.uniform(7, 35, 2))
            _build(patch, plot, log_uniform(rng, 15, 150))
        return
    # Where the scene is wide enough, so is the hall: from its middle no wall is in sight.
    half = log_uniform(rng, np.clip(patch.size.min() / 5, 15, 60), 150) * np.array(
        [rng.uniform(1, 1.8), 1]
    )
    plot = _Plot(patch.spot(0.3) + half[1] * rng.uniform(-0.8, 0.8, 2), heading, half)
    height = log_uniform(rng, 2.5, 25)  # On its lowest side.
    apron = plot.raster(patch) + rng.uniform(0, 25)
    if (apron > 0).any() and (np.ptp(patch.ground[apron > 0]) > 6 or rng.random() < 0.3):
        patch.reshape(levelling(patch, apron, np.median(patch.ground[apron > 0])))
    for _ in range(rng.poisson(0.8)):
        corner = place(np.append(half * rng.uniform(-1.1, 1.1, 2), 0), 0, heading)[:2]
        wing = _Plot(plot.centre + corner, heading, 4 + half * rng.uniform(0.1, 0.5, 2))
        _build(patch, wing, max(2.5, height * rng.uniform(0.4, 1)))
    _build(patch, plot, height)
    for _ in range(rng.poisson(1.2)):  # Parts of the roof step up.
        middle = place(np.append(half * rng.uniform(-0.6, 0.6, 2), 0), 0, heading)[:2]
        part = _Plot(plot.centre + middle, heading, half * rng.uniform(0.15, 0.6, 2))
        _build(patch, part, height + log_uniform(rng, 0.6, 8))
    if rng.random() < 0.25:
        _cut_out(patch, plot)


def add_houses(patch: Patch) -> None:
    """Sheds, huts and houses wherever they fall, so that trees touch them and hang over them."""
    rng = patch.rng
    roofs = np.full(len(patch.xyz), np.nan)
    plots = []
    for _ in range(int(np.clip(patch.frame.core.prod() / log_uniform(rng, 600, 4000), 2, 24))):
        half = log_uniform(rng, 1.5, 6) * np.array([rng.uniform(1, 2.2), 1])
        plot = _Plot(patch.spot(), rng.uniform(0, np.pi), half)
        near = np.flatnonzero(np.abs(patch.xyz[:, 0] - plot.centre[0]) < half.sum())
        along, across = plot.local(patch.xyz[near])
        is_inside = plot.inside(along, across) > 0
        rows = near[is_inside]
        if not len(rows):
            continue
        eaves = patch.sample(patch.ground, patch.xyz[rows]).max() + log_uniform(rng, 2, 7)
        hipped, gabled = plot.inside(along, across), half[1] - np.abs(across)
        rise = (hipped, gabled, 0.3 * (half[1] + across))[rng.integers(3)][is_inside]
        roof = eaves + rise * rng.uniform(0.05, 0.9)
        leaves = lb.is_any(patch.labels[rows], lb.VEGETATION) & (rng.random() < 0.5)
        is_over = leaves & (patch.xyz[rows, 2] > roof + rng.uniform(0.3, 3))
        roofs[rows[~is_over]] = roof[~is_over]
        plots.append((_Plot(plot.centre, plot.heading, half - 0.4), eaves))
    rows = np.flatnonzero(np.isfinite(roofs))
    patch.resurface(rows, roofs[rows], lb.BUILDING)
    lean = rng.normal(0, 0.2, 2)
    for plot, eaves in plots[::2]:
        _add_walls(patch, plot, eaves, lean)


def _add_block(patch: Patch, heading: float) -> None:
    """Tall wings with steep roofs around a court, which may be roofed low."""
    rng = patch.rng
    court = _Plot(patch.spot(), heading, rng.uniform(8, 40, 2))
    height, depth = rng.uniform(10, 40), rng.uniform(5, 16)
    if rng.random() < 0.5:
        _build(patch, court, rng.uniform(4, 9))
    for side in range(4):
        turned = heading + side * np.pi / 2
        half_length, distance = np.roll(court.half, side)
        centre = court.centre + (distance + depth) * direction(turned + np.pi / 2)
        wing = _Plot(centre, turned, np.array([half_length + 2 * depth, depth]))
        _build(patch, wing, height * rng.uniform(0.8, 1.1), steepest=0.6)


def _cut_out(patch: Patch, plot: _Plot) -> None:
    """Leave what a clip to the building's outline would, and some of the land to one side."""
    rng = patch.rng
    along, across = plot.local(patch.xyz)
    beside = np.abs(across) - plot.half[1] - rng.uniform(0, 25)
    land = (beside > 0) & (beside < rng.uniform(5, 30)) & (np.abs(along) < plot.half[0])
    if (land & patch.has(lb.GROUND)).sum() > LEAST_GROUND:
        patch.keep(land | (plot.inside(along, across) > rng.uniform(-2, 2)))
        patch.surveyed &= patch.mask(patch.xyz)


def add_yard(patch: Patch) -> None:
    """A car park or a pitch: as smooth as a roof or a lake, but ground."""
    rng = patch.rng
    plot = _Plot(patch.spot(), rng.uniform(0, np.pi), rng.uniform(12, 110, 2))
    inside = plot.raster(patch)
    along, _ = patch.axes(plot.centre, plot.heading)
    plane = np.median(patch.ground[inside > 0]) + along * rng.choice([0, rng.normal(0, 0.01)])
    patch.reshape(levelling(patch, inside, plane))
    patch.ground[inside > 0] = plane[inside > 0]
    rows = plot.rows(patch)
    patch.resurface(rows, patch.sample(plane, patch.xyz[rows]), lb.GROUND)


def _build(patch: Patch, plot: _Plot, height: float, steepest: float = 0.2) -> None:
    covered, rows = plot.raster(patch) > 0, plot.rows(patch)
    ground = patch.has(lb.GROUND)
    if not covered.any() or ground[rows].sum() > _MOST_COVERED * ground.sum():
        return
    eaves = patch.ground[covered].max() + height
    roof = eaves + _roof(patch.rng, plot, *plot.local(patch.xyz[rows]), steepest)
    patch.resurface(rows, roof + _wear(patch, rows), lb.BUILDING)
    lean = patch.rng.normal(0, 0.18, 2)
    if patch.rng.random() < 0.65:
        _add_walls(patch, plot, eaves, lean)
    if patch.rng.random() < 0.5:  # The far side lies in the building's shadow.
        drop = (eaves - patch.xyz[:, 2]).clip(0)
        shaded = plot.inside(*plot.local(patch.xyz[:, :2] + np.outer(drop, lean))) > 0
        patch.keep(~shaded | patch.has(lb.BUILDING))


def _wear(patch: Patch, rows: np.ndarray) -> np.ndarray:
    """What a real roof has over its drawing, or a network would know roofs by their perfection."""
    rng, xyz = patch.rng, patch.xyz[rows]
    texture = (xyz[:, 2] - patch.sample(patch.ground, xyz)).clip(-0.1, 0.1)
    texture *= (patch.labels[rows] == lb.GROUND) * min(rng.uniform(0, 2), 1)
    sag = rng.uniform(0, 0.12) * patch.sample(patch.noise(log_uniform(rng, 10, 50)), xyz)
    is_piped = patch.sample(patch.noise(log_uniform(rng, 3, 12)), xyz) > rng.uniform(0.8, 2.5)
    is_piped &= rng.random(len(rows)) < rng.uniform(0.05, 0.6)
    return texture + sag + is_piped * rng.uniform(0.2, rng.uniform(0.8, 3), len(rows))


def _roof(
    rng: np.random.Generator, plot: _Plot, along: np.ndarray, across: np.ndarray, steepest: float
) -> np.ndarray:
    """Heights over the eaves."""
    bay = 2 * plot.half[1] / rng.choice([1, 1, 1, 2, 4, 8])
    phase = (across + plot.half[1]) / bay % 1
    rise = min(bay * log_uniform(rng, steepest**2 / 8, steepest), 15)
    match rng.choice(['flat', 'gabled', 'vaulted', 'sawtooth'], p=[0.45, 0.35, 0.1, 0.1]):
        case 'flat':
            z = (plot.inside(along, across) < 0.5) * rng.choice([0, rng.uniform(0.3, 1.2)])
            drains = rng.uniform(12, 40)  # Metres apart. A flat roof falls a little towards them.
            z = z + rng.uniform(0, 0.3) * np.abs(2 * (along / drains % 1) - 1)
        case 'gabled':
            z = rise * (1 - np.abs(2 * phase - 1))
        case 'vaulted':
            z = 2 * rise * np.sin(np.pi * phase)
        case _:
            z = min(rise, 3) * phase
    if rng.random() < 0.65:  # Skylights, vents and plant rooms, at most one to a square.
        pitch = rng.uniform(6, 25)
        (column, x), (row, y) = np.divmod(along, pitch), np.divmod(across, pitch)
        square = (column * 31 + row).astype(int) % 97
        half_x, half_y = rng.uniform(0.3, 0.3 * pitch, (2, 97))
        heights = rng.uniform(0.3, 3, 97) * (rng.random(97) < rng.uniform(0.1, 0.8))
        on = (np.abs(x - pitch / 2) < half_x[square]) & (np.abs(y - pitch / 2) < half_y[square])
        z = z + on * heights[square]
    return z


def _add_walls(patch: Patch, plot: _Plot, eaves: float, lean: np.ndarray) -> None:
    rng = patch.rng
    corners = place(SQUARE * np.append(plot.half, 0), np.append(plot.centre, 0), plot.heading)
    all_sides = rng.random() < 0.4  # As when several strips cross.
    for start, end in zip(corners, np.roll(corners, -1, axis=0)):
        step = end - start
        facing = step[0] * lean[1] - step[1] * lean[0]  # The area that a metre of height shades.
        facing = abs(facing) / 2 if all_sides else max(facing, 0)
        tallest = eaves - patch.sample(patch.ground, corners).min()
        count = min(rng.poisson(facing * max(tallest, 0) * patch.frame.density), 15_000)
        xyz = start + rng.random((count, 1)) * step + rng.normal(0, 0.05, (count, 3))
        xyz[:, 2] = eaves - tallest * rng.random(count)
        above = xyz[:, 2] > patch.sample(patch.ground, xyz) + 0.2
        patch.append(xyz[above & patch.seen(xyz)], lb.BUILDING)
