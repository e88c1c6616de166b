"""Generated power lines, cranes, lamps and cars, put into a patch at its own density."""

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from .. import asprs
from ..synthetic.geometry import direction, log_uniform, place
from ..synthetic.lines import PowerLine
from ..synthetic.scanner import scan
from ..synthetic.site import Site
from ..synthetic.towers import pole
from ..synthetic.town import add_clutter, crane, vehicle
from . import labels as lb
from .landforms import valley
from .patch import Patch

_PLANTS = (lb.VEGETATION, lb.PLANT_OR_OTHER, lb.STANDING, lb.ABOVE_GROUND)
_ROOFS = (lb.BUILDING, lb.BUILDING_OR_OTHER)


def add_power_line(patch: Patch) -> None:
    """A line of any design, with a tower in the core or with a span across it."""
    rng, site = patch.rng, _site(patch)
    heading = rng.uniform(0, np.pi)
    xy = patch.spot(0.35) + (rng.random() < 0.25) * rng.uniform(40, 120) * direction(heading)
    PowerLine(site, xy, heading).build()
    _cut_back_trees(patch, site, gap=log_uniform(rng, 0.7, 12))
    _merge(patch, site)


def add_street_lines(patch: Patch) -> None:
    """Poles among the houses and trees, which may touch the wires."""
    rng, site = patch.rng, _site(patch)
    for _ in range(rng.integers(1, 3)):
        PowerLine(site, patch.spot(0.4), rng.uniform(0, np.pi), pole(rng)).build()
    if rng.random() < 0.7:
        _cut_back_trees(patch, site, gap=rng.uniform(0.3, 2))
    _merge(patch, site)


def add_valley_span(patch: Patch) -> None:
    """A long span, under which the ground is then cut away by up to 160 m."""
    rng, site = patch.rng, _site(patch)
    heading, span = rng.uniform(0, np.pi), rng.uniform(200, 600)
    start = patch.spot(0.2) - span * rng.uniform(0.15, 0.5) * direction(heading)
    PowerLine(site, start, heading, span=span).build()
    _cut_back_trees(patch, site, gap=3)
    along, _ = patch.axes(start, heading)
    depth = min(160, span * rng.uniform(0.1, 0.45))
    # The next tower is at least 0.8 spans away, and so beyond the valley.
    patch.reshape(valley(patch, along - 0.4 * span, 0.33 * span, depth))
    _merge(patch, site)


def add_street_things(patch: Patch) -> None:
    """Cars, lamps, fences and cranes, on open ground; and traffic on bridges."""
    rng, site = patch.rng, _site(patch)
    taken = patch.top(patch.xyz) > patch.ground + 1.5
    taken |= patch.mask(patch.xyz[patch.has(lb.WATER)]) | ~patch.surveyed
    taken |= ~ndimage.maximum_filter(patch.mask(patch.xyz[patch.has(lb.GROUND)]), 3)
    site.limit_headroom(np.argwhere(taken) * patch.cell, 0)
    add_clutter(site, busy=min(1.3, 20_000 / patch.size.prod()))
    hosts = np.flatnonzero(patch.has(lb.GROUND))
    for spot in patch.xyz[rng.choice(hosts, min(len(hosts), 12))]:
        if site.headroom(spot, 2) > 0:
            site.add_faces(place(vehicle(rng), spot, rng.uniform(0, np.pi)), asprs.OTHER)
    deck = patch.xyz[patch.has(lb.BRIDGE)]
    for spot in rng.permutation(deck)[: int(len(deck) / patch.frame.density / 300)]:
        site.add_faces(place(vehicle(rng), spot, rng.uniform(0, np.pi)), asprs.OTHER)
    if rng.random() < 0.35:
        foot, shape = site.terrain.on_ground(patch.spot()), crane(rng) * rng.uniform(0.55, 1.1)
        for _ in range(rng.integers(1, 3)):  # It turns between two passes of the aircraft.
            bars = place(shape, foot, rng.uniform(0, 2 * np.pi))
            site.add_bars(bars, rng.uniform(0.06, 0.25), asprs.OTHER)
    _merge(patch, site)


def _site(patch: Patch) -> Site:
    return Site(patch.rng, patch.terrain(), patch.frame.density)


def _cut_back_trees(patch: Patch, site: Site, gap: float) -> None:
    """Shrink the trees under a site's wires until they are `gap` metres short of them."""
    wires = np.concatenate([bars[codes == asprs.WIRE, 0] for bars, _, codes in site.bars])
    lowest = np.full(patch.shape, np.inf)
    np.minimum.at(lowest.ravel(), patch.cells(wires), wires[:, 2])
    reach = 2 * int((2 + gap * patch.rng.uniform(0.3, 1.5)) / patch.cell) + 3
    rows = np.flatnonzero(patch.has(*_PLANTS))
    plants = patch.xyz.take(rows, axis=0)
    canopy = ndimage.maximum_filter(patch.top(plants) - patch.ground, 3)
    room = ndimage.minimum_filter(lowest - patch.ground, reach) - gap
    scale = (room.clip(1.5) / canopy.clip(1.5)).clip(0, 1)
    scale = ndimage.uniform_filter(ndimage.minimum_filter(scale, 3), 3)
    height = plants[:, 2] - patch.sample(patch.ground, plants)
    patch.xyz[rows, 2] -= height * (1 - patch.sample(scale, plants))


def _merge(patch: Patch, site: Site) -> None:
    """Scan a site's things, and let them and the patch's own hide each other."""
    xyz, codes, number, total = scan(site, ground=False)
    cells, roofs = patch.cells(xyz), patch.top(patch.xyz.compress(patch.has(*_ROOFS), axis=0))
    indoors = (roofs > patch.ground).take(cells) & (xyz[:, 2] < roofs.take(cells) + 0.7)
    canopy = patch.top(patch.xyz.compress(patch.has(*_PLANTS), axis=0))
    cover = np.where(canopy > patch.ground + 2, canopy, -np.inf).take(cells) - xyz[:, 2]
    shaded = patch.rng.random(len(xyz)) < np.clip(cover / 3, 0, 0.85)
    seen = patch.seen(xyz) & ~indoors & ~shaded

    solid = xyz[seen & (number == total) & (codes == asprs.OTHER)]
    near = patch.mask(solid).take(patch.cells(patch.xyz))
    rows = np.flatnonzero(near & patch.has(lb.GROUND, lb.BRIDGE))
    reach = 0.7 * patch.frame.density**-0.5
    distance, _ = cKDTree(solid[:, :2]).query(patch.xyz[rows, :2], distance_upper_bound=reach)
    patch.keep_among(rows, np.isinf(distance))
    patch.append(xyz[seen], lb.classes_of(codes[seen]), np.stack([number, total], axis=1)[seen])
