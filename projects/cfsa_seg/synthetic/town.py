"""Buildings, and the clutter that is easily taken for a building, a wire or a tower."""

import numpy as np

from .. import asprs
from .geometry import UP, box, hull, log_uniform, place, polyline, rectangle, truss
from .site import Site

_FOOTING = -10.0  # Walls go on below the origin, to meet the ground on a slope.


def add_buildings(site: Site, per_hectare: float) -> None:
    """Add houses, sheds, terraces, halls and blocks, mostly square to one street plan."""
    rng = site.rng
    plan, urban = rng.uniform(0, np.pi), rng.random() < 0.35
    for xy in site.scatter(per_hectare):
        # Ranges of half length, half width and height to the eaves.
        kinds = np.array(
            [
                [(4, 9), (3, 5.5), (2.5, 7)],
                [(1.5, 4), (1.2, 3), (2, 3.2)],
                [(10, 25), (4, 7), (5, 16)],
                [(12, 35), (7, 20), (3.5, 11)],
                [(7, 20), (6, 11), (14, 55)],
            ]
        )
        odds = [0.25, 0.15, 0.35, 0.1, 0.15] if urban else [0.6, 0.25, 0.06, 0.08, 0.01]
        half_x, half_y, eaves = rng.uniform(*rng.choice(kinds, p=odds).T)
        heading = plan + rng.integers(2) * np.pi / 2 + rng.normal(0, 0.03 if urban else 0.3)
        origin = site.terrain.on_ground(xy)
        axis = place(np.linspace(-1, 1, 9)[:, None] * (half_x - half_y, 0, 0), origin, heading)
        if site.headroom(axis, half_y).min() < eaves + 6:
            continue
        # On a slope the roof must clear the uphill side.
        uphill = site.terrain.elevation(place(rectangle(half_x, half_y, 0), origin, heading)).max()
        origin[2] = max(origin[2], uphill - eaves + 1.5)
        faces = [_block(rng, half_x, half_y, eaves)]
        for _ in range(rng.poisson(0.8)):  # Wings and lean-tos.
            wing_x, wing_y = half_y * rng.uniform(0.7, 1.3), half_y * rng.uniform(0.4, 0.9)
            wing = _block(rng, wing_x, wing_y, max(2.3, eaves * rng.uniform(0.4, 1)))
            at = (half_x * rng.uniform(-0.8, 0.8), rng.choice([-1, 1]) * half_y, 0)
            faces.append(place(wing, at, np.pi / 2))
        site.add_faces(place(np.concatenate(faces), origin, heading), asprs.BUILDING)
        site.truth.objects.append((asprs.BUILDING, axis + eaves * UP))
        for centre in axis:
            site.occupy(centre, half_y + 0.5)


def _block(rng: np.random.Generator, half_x: float, half_y: float, eaves: float) -> np.ndarray:
    """Walls under a flat, gabled, hipped, mansard or one-sided roof, with things on top."""
    faces = [box(half_x, half_y, _FOOTING, eaves)]
    flat = rng.random() < (0.75 if eaves > 12 or half_y > 8 else 0.22)
    rise = 0.0 if flat else min(half_y * rng.uniform(0.2, 1.3), rng.uniform(3, 7))
    if not flat:
        overhang = rng.uniform(0, 0.7)
        hip = min(half_y, half_x) * rng.uniform(0.4, 1) if rng.random() < 0.35 else 0
        top = half_y * rng.uniform(0.4, 0.8) if rng.random() < 0.12 else 0
        shift = half_y * rng.uniform(0.3, 1) if not top and rng.random() < 0.15 else 0
        ridge = rectangle(half_x + overhang - hip, top, eaves + rise, y=shift)
        faces.append(hull(rectangle(half_x + overhang, half_y + overhang, eaves), ridge))
    elif rng.random() < 0.5:  # A parapet.
        top = eaves + rng.uniform(0.2, 1)
        faces += [box(half_x, 0.15, eaves, top, y=side * half_y) for side in (-1, 1)]
        faces += [box(0.15, half_y, eaves, top, x=side * half_x) for side in (-1, 1)]
    for _ in range(rng.poisson(half_x / 4)):  # Chimneys, dormers and plant rooms.
        x, y = rng.uniform(-0.7, 0.7, 2) * (half_x, half_y)
        half = log_uniform(rng, 0.25, 0.3 * half_y + 0.25)
        top = eaves + rise * (1 - abs(y) / half_y) + rng.uniform(0.4, 2.5 if flat else 1.3)
        faces.append(box(half * rng.uniform(1, 1.6), half, eaves, top, x, y))
    if eaves > 9 and rng.random() < 0.5:  # Balconies.
        faces += [box(half_x * 0.7, half_y + 1.2, z, z + 1) for z in np.arange(3, eaves - 2, 3)]
    return np.concatenate(faces)


def add_clutter(site: Site, busy: float) -> None:
    """Add vehicles, fences, lamps and cranes. `busy` is about 1 in a town and 0.1 in fields."""
    rng = site.rng
    for xy in site.scatter(8 * busy):
        _stand(site, xy, rng.uniform(0, np.pi), faces=vehicle(rng))
    for _ in range(rng.poisson(1.5 * busy)):
        heading, across = rng.uniform(0, np.pi), rng.random() < 0.5
        for xy in site.row(rng.uniform(10, 60), 2.7 if across else 6, heading):
            _stand(site, xy, heading + across * np.pi / 2, faces=vehicle(rng, lorries=0))
    for xy in site.scatter(6 * busy):  # Bins, bales, pallets and people.
        half_x, half_y = rng.uniform(0.2, 1, 2)
        _stand(site, xy, rng.uniform(0, np.pi), faces=box(half_x, half_y, 0, rng.uniform(0.5, 2)))
    for _ in range(rng.poisson(0.3 + 3 * busy)):
        _add_fence(site)
    for _ in range(rng.poisson(1.2 * busy)):
        heading, height = rng.uniform(0, np.pi), rng.uniform(3.5, 12)
        reach = rng.uniform(0.2, 2.2)
        lamp = polyline(
            [(0, 0, 0), (0, 0, height * 0.93), (0, reach, height), (0, reach + 0.6, height)]
        )
        for xy in site.row(150, rng.uniform(15, 35), heading):
            _stand(site, xy, heading, bars=lamp)
    if rng.random() < 0.12 + 0.25 * busy:  # Far too often, so that a model meets enough of them.
        _stand(site, rng.random(2) * site.size, rng.uniform(0, 2 * np.pi), bars=crane(rng))


def _stand(
    site: Site,
    xy: np.ndarray,
    heading: float,
    faces: np.ndarray | None = None,
    bars: np.ndarray | None = None,
) -> None:
    """Put a thing on the ground if there is room for it."""
    shape = np.concatenate([part.reshape(-1, 3) for part in (faces, bars) if part is not None])
    if site.headroom(xy, np.abs(shape[:, :2]).max()) < shape[:, 2].max() + 2:
        return
    origin = site.terrain.on_ground(xy)
    site.truth.objects.append((asprs.OTHER, place(shape, origin, heading)))
    if faces is not None:
        site.add_faces(place(faces, origin, heading), asprs.OTHER)
    if bars is not None:
        site.add_bars(place(bars, origin, heading), site.rng.uniform(0.12, 0.3), asprs.OTHER)


def vehicle(rng: np.random.Generator, lorries: float = 0.2) -> np.ndarray:
    if rng.random() < lorries:
        half, height = rng.uniform(2.2, 6.5), rng.uniform(2.2, 3.9)
        return np.concatenate([box(half, 1.2, 0.5, height), box(0.9, 1.1, 0.4, 2.3, half + 1)])
    half, waist, height = rng.uniform(1.8, 2.5), rng.uniform(0.8, 1.05), rng.uniform(1.35, 1.9)
    cabin = hull(
        rectangle(half * 0.7, 0.85, waist, -0.4), rectangle(half * 0.45, 0.65, height, -0.5)
    )
    return np.concatenate([box(half, 0.88, 0.25, waist), cabin])


def _add_fence(site: Site) -> None:
    rng = site.rng
    posts = site.terrain.on_ground(site.row(rng.uniform(8, 80), 2.5, rng.uniform(0, np.pi)))
    height, free = rng.uniform(0.8, 2.2), site.headroom(posts[1:]) > 0
    site.truth.objects.append((asprs.OTHER, posts))
    for share in np.linspace(1, 0.3, rng.integers(1, 5)):
        rails = polyline(posts + height * share * UP)[free]
        site.add_bars(rails, log_uniform(rng, 0.03, 0.25), asprs.OTHER)
    site.add_bars(np.stack([posts, posts + height * UP], axis=1)[1:][free], 0.2, asprs.OTHER)


def crane(rng: np.random.Generator) -> np.ndarray:
    height, jib, half = rng.uniform(18, 55), rng.uniform(18, 45), rng.uniform(0.6, 1)
    mast = truss(rectangle(half, half, 0), rectangle(half, half, height + 5), 2, crossed=False)
    section = np.array([[0, -0.6, height], [0, 0.6, height], [0, 0, height + 1.3]])
    back, tip = np.array([-jib / 3.5, 0, 0]), np.array([jib, 0, 0])
    ties = polyline([back + height * UP, (height + 6) * UP, 0.6 * tip + (height + 1.3) * UP])
    return np.concatenate([mast, truss(section + back, section + tip, 1.5, crossed=False), ties])
