"""Trees, shrubs, hedges and crops, as clumps of foliage."""

import numpy as np

from .. import asprs
from .geometry import UP, enumerate_repeats, log_uniform, place
from .site import Site


def add_vegetation(site: Site, forest_cover: float) -> None:
    """Plant a site, of which about `forest_cover` (0 to 1) becomes woodland."""
    rng = site.rng
    if forest_cover:
        height = rng.uniform(6, 32)
        xy = site.scatter(log_uniform(rng, 2000, 7000) / height)
        shrubs = site.scatter(log_uniform(rng, 30, 900))
        wood = site.terrain.patches(rng, np.concatenate([xy, shrubs]), 45)
        wooded = wood <= np.quantile(np.append(wood, 0), forest_cover)
        for stand in np.array_split(xy[wooded[: len(xy)]], 2):
            add_trees(site, stand, height * rng.uniform(0.6, 1.2, len(stand)))
        _add_shrubs(site, shrubs[wooded[len(xy) :]])
    for _ in range(3):
        xy = site.scatter(log_uniform(rng, 0.1, 8))
        add_trees(site, xy, rng.triangular(3, 8, 40, len(xy)))
    for _ in range(rng.poisson(0.6)):  # Avenues and windbreaks.
        xy = site.row(rng.uniform(20, 150), rng.uniform(3, 12), rng.uniform(0, np.pi))
        add_trees(site, xy, rng.uniform(5, 28) * rng.uniform(0.85, 1.15, len(xy)))
    _add_shrubs(site, site.scatter(log_uniform(rng, 1, 150)))
    for _ in range(rng.poisson(1)):
        _add_hedge(site)
    for _ in range(rng.poisson(0.6)):
        _add_crop(site)
    if rng.random() < 0.6:
        _add_grass(site)


def add_trees(site: Site, xy: np.ndarray, height: np.ndarray) -> None:
    """Add trees of one random species."""
    rng = site.rng
    conifer = rng.random() < 0.35
    slimness = rng.uniform(0.1, 0.22) if conifer else rng.triangular(0.08, 0.3, 0.48)
    # Trees by a line are cut back, but some have grown into the wires since.
    free = site.headroom(xy, np.minimum(height * slimness, 8) * rng.uniform(0.2, 1.2))
    height = np.minimum(height, free - rng.uniform(-1, 5, len(xy)))
    foot, height = site.terrain.on_ground(xy[height > 2]), height[height > 2]
    radius = np.minimum(height * slimness * rng.uniform(0.8, 1.2, len(height)) + 0.3, 9)
    crown = height * np.clip(rng.uniform(0.4, 0.9) + rng.normal(0, 0.08, len(height)), 0.2, 0.95)

    clumps = int(rng.integers(30, 80))
    tree, rank = enumerate_repeats(np.full(len(height), clumps))
    level = (rank + rng.random(len(tree))) / clumps
    if conifer:
        level = level**1.4
        outline = (1 - level) ** rng.uniform(0.7, 1.1)
    else:
        outline = np.sqrt(1 - (2 * level ** rng.uniform(0.6, 1.2) - 1) ** 2)
    size = radius[tree] * rng.uniform(0.18, 0.4, len(tree)) * (0.3 + 0.8 * outline)
    reach = radius[tree] * outline * rng.uniform(0.1, 0.8, len(tree)) ** 0.6
    angle = rng.uniform(0, 2 * np.pi, len(tree))
    z = height[tree] - crown[tree] * (1 - level)
    centres = foot[tree] + np.stack([reach * np.cos(angle), reach * np.sin(angle), z], axis=1)
    squash = np.maximum(rng.uniform(0.5, 1), 0.25 * crown[tree] / radius[tree] * (not conifer))
    radii = np.stack([size, size, size * squash], axis=1)

    bare = not conifer and rng.random() < 0.4
    layers = (rng.uniform(12, 45) if bare else rng.uniform(35, 80)) / clumps
    opacity = rng.uniform(0.08, 0.3) if bare else rng.uniform(0.3, 0.8)
    site.add_foliage(centres, radii, layers, opacity)
    site.truth.objects += [(asprs.HIGH_VEGETATION, own) for own in centres.reshape(-1, clumps, 3)]
    trunks = np.stack([foot, foot + 0.9 * height[:, None] * UP], axis=1)
    site.add_bars(trunks, 0.1 + height / 70, asprs.HIGH_VEGETATION)
    if bare:
        forks = foot[tree] + (z - 0.9 * reach).clip(1)[:, None] * UP
        boughs = np.stack([forks, centres], axis=1)[::2]
        site.add_bars(boughs, rng.uniform(0.03, 0.12), asprs.HIGH_VEGETATION)


def _add_clumps(site: Site, xy: np.ndarray, radius: np.ndarray, height: np.ndarray) -> None:
    """Add foliage that stands on the ground, wherever there is room. It counts as one object."""
    free = site.headroom(xy) > height / 2
    centres = site.terrain.on_ground(xy) + 0.55 * height[:, None] * UP
    radii = np.stack([radius, radius, 0.45 * height], axis=1)
    layers, opacity = site.rng.uniform(0.5, 2), site.rng.uniform(0.3, 0.95)
    site.add_foliage(centres[free], radii[free], layers, opacity)
    if free.any():
        site.truth.objects.append((asprs.HIGH_VEGETATION, centres[free]))


def _add_shrubs(site: Site, xy: np.ndarray) -> None:
    rng = site.rng
    height = np.repeat(0.4 + rng.exponential(1.1, len(xy)), 3) * rng.uniform(0.6, 1, 3 * len(xy))
    xy = np.repeat(xy, 3, axis=0) + rng.normal(0, 0.35, (len(height), 2)) * height[:, None]
    _add_clumps(site, xy, 0.3 + height * rng.uniform(0.2, 0.5, len(xy)), height)


def _add_hedge(site: Site) -> None:
    rng = site.rng
    radius, ragged = rng.uniform(0.4, 1.4), rng.uniform(0.02, 0.3)
    xy = site.row(rng.uniform(8, 90), radius * 0.6, rng.uniform(0, np.pi))
    height = rng.uniform(0.8, 3.5) * rng.uniform(1 - ragged, 1 + ragged, len(xy))
    _add_clumps(site, xy + rng.normal(0, ragged, xy.shape), np.full(len(xy), radius), height)


def _add_crop(site: Site) -> None:
    """Add a field of cereal, maize or vines."""
    rng = site.rng
    half_x, half_y = rng.uniform(8, 35, 2)
    along = np.arange(-half_x, half_x, 0.6)
    across = np.arange(-half_y, half_y, rng.choice([0.75, 0.75, 2.5]))
    plants = np.stack(np.meshgrid(along, across, 0), axis=-1).reshape(-1, 3)
    xy = place(plants, (*rng.random(2) * site.size, 0), rng.uniform(0, np.pi))[:, :2]
    height = log_uniform(rng, 0.3, 2.8) * rng.uniform(0.85, 1.15, len(xy))
    _add_clumps(site, xy, np.full(len(xy), 0.45), height)


def _add_grass(site: Site) -> None:
    rng = site.rng
    xy = site.scatter(log_uniform(rng, 300, 6000))
    xy = xy[site.terrain.patches(rng, xy, rng.uniform(4, 25)) > rng.uniform(0, 1)]
    _add_clumps(site, xy, rng.uniform(0.3, 0.9, len(xy)), rng.uniform(0.25, 0.9, len(xy)))
