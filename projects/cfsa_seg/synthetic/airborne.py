"""Airborne surveys of power-line corridors."""

import numpy as np

from .. import asprs
from ..io import Cloud
from .geometry import log_uniform
from .lines import add_power_lines
from .scanner import scan
from .site import Site
from .terrain import RandomTerrain
from .town import add_buildings, add_clutter
from .truth import Truth
from .vegetation import add_vegetation

LANDSCAPES = ('fields', 'forest', 'village', 'town')


def corridor(
    seed: int,
    size: tuple[float, float] | None = None,
    density: float | None = None,
    lines: int | None = None,
    landscape: str | None = None,
) -> Cloud:
    """Generate a survey with ASPRS codes and return counts. What is None is drawn at random.

    Args:
        size: Length and width in metres. By default, enough for about 100,000 pulses, and at
            least a whole tower.
        density: Pulses a square metre, from 1 to 100 by default. Trees give several points each.
        lines: The number of power lines. The first has a tower near the middle, and runs roughly
            along x.
        landscape: One of `LANDSCAPES`.
    """
    return corridor_with_truth(seed, size, density, lines, landscape)[0]


def corridor_with_truth(
    seed: int,
    size: tuple[float, float] | None = None,
    density: float | None = None,
    lines: int | None = None,
    landscape: str | None = None,
    swing: float = 0,
) -> tuple[Cloud, Truth]:
    """A `corridor` and what stands in it. Wind turns the wires by `swing` degrees."""
    if landscape not in (None, *LANDSCAPES):
        raise ValueError(f'landscape must be one of {LANDSCAPES}, not {landscape!r}')
    rng = np.random.default_rng(seed)
    if density is None:
        density = float(10 ** rng.triangular(0, 1.15, 2))
    if size is None:
        side = float(np.clip(np.sqrt(100_000 / density), 40, 160))
        size = (side * 1.2, side / 1.2)
    if lines is None:
        lines = int(rng.choice(4, p=[0.06, 0.62, 0.26, 0.06]))
    landscape = landscape or rng.choice(LANDSCAPES, p=[0.3, 0.28, 0.24, 0.18])

    site = Site(rng, RandomTerrain(rng, np.array(size, dtype=float)), density)
    site.swing = np.radians(swing)
    add_power_lines(site, lines)
    buildings, busy, forest_cover = {
        'fields': (log_uniform(rng, 0.05, 1), 0.08, rng.choice([0, 0, 0.1])),
        'forest': (log_uniform(rng, 0.05, 2), 0.04, rng.uniform(0.35, 1)),
        'village': (rng.uniform(5, 25), 0.5, rng.uniform(0, 0.35)),
        'town': (rng.uniform(30, 90), 1.3, rng.choice([0, 0.1])),
    }[landscape]
    add_buildings(site, buildings)
    add_clutter(site, busy)
    add_vegetation(site, forest_cover)

    xyz, codes, number, total = scan(site)
    strays = _stray_points(site)
    single = np.ones(len(strays))
    fields = {'return_number': number, 'number_of_returns': total}
    cloud = Cloud(
        np.concatenate([xyz, strays]),
        {name: np.append(values, single).astype(np.float32) for name, values in fields.items()},
        np.append(codes, np.full(len(strays), asprs.NOISE)),
    )
    return cloud, site.truth


def _stray_points(site: Site) -> np.ndarray:
    """Birds, haze and echoes from below the ground, alone or in small groups."""
    rng = site.rng
    centres = site.terrain.on_ground(site.scatter(rng.choice([0, 3, 15])))
    count = len(centres)
    above = 5 + rng.exponential(60, count)
    centres[:, 2] += np.where(rng.random(count) < 0.6, above, -1 - rng.exponential(6, count))
    points = np.repeat(centres, rng.choice([1, 2, 8], count, p=[0.8, 0.15, 0.05]), axis=0)
    points += rng.normal(0, 0.4, points.shape)
    points[:, :2] = points[:, :2].clip(0, site.size)
    return points
