"""Furnished rooms with the classes and the raw layout of S3DIS."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from ..files import atomic_path
from ..io import Cloud
from .geometry import box, place

_TYPICAL_COLOURS = {
    'ceiling': (205, 205, 200),
    'floor': (140, 130, 115),
    'wall': (200, 198, 190),
    'beam': (200, 198, 190),
    'column': (200, 198, 190),
    'window': (150, 170, 185),
    'door': (150, 115, 80),
    'table': (150, 120, 90),
    'chair': (85, 80, 95),
    'sofa': (95, 80, 90),
    'bookcase': (145, 115, 85),
    'board': (220, 222, 222),
    'clutter': (130, 125, 120),
}
S3DIS_NAMES = tuple(_TYPICAL_COLOURS)
_CHANNELS = ('red', 'green', 'blue')

_Thing = tuple[str, np.ndarray]  # A class name and triangles (T, 3, 3).


def room(seed: int, points: int = 40_000) -> Cloud:
    """Generate a room with colour (0-255), labelled with indices into `S3DIS_NAMES`."""
    names, xyz, colours, thing = _sampled_room(seed, points)
    fields = dict(zip(_CHANNELS, colours.T.astype(np.float32, order='C')))
    return Cloud(xyz, fields, np.array([S3DIS_NAMES.index(name) for name in names])[thing])


def write_raw_s3dis(
    root: Path,
    areas: Iterable[int] = (1, 2, 3, 4, 5, 6),
    rooms_per_area: int = 1,
    points: int = 40_000,
    seed: int = 0,
) -> None:
    """Write `Area_N/office_M/Annotations/<class>_<i>.txt`, and each whole room beside them."""
    for area in areas:
        for number in range(1, rooms_per_area + 1):
            names, xyz, colours, thing = _sampled_room([seed, area, number], points)
            rows = np.column_stack([xyz, colours])
            folder = Path(root, f'Area_{area}', f'office_{number}')
            _write_rows(folder / f'{folder.name}.txt', rows)
            for index in np.unique(thing):
                stem = f'{names[index]}_{names[: index + 1].count(names[index])}'
                _write_rows(folder / 'Annotations' / f'{stem}.txt', rows[thing == index])


def _write_rows(path: Path, rows: np.ndarray) -> None:
    with atomic_path(path) as draft:
        np.savetxt(draft, rows, fmt='%.3f %.3f %.3f %d %d %d')


def _sampled_room(
    seed: int | list[int], points: int
) -> tuple[list[str], np.ndarray, np.ndarray, np.ndarray]:
    """Each thing's class name, then each point's position, colour and thing."""
    rng = np.random.default_rng(seed)
    names, shapes = zip(*_things(rng))
    triangles = np.concatenate(shapes)
    edges = triangles[:, 1:] - triangles[:, :1]
    areas = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1)
    picked = rng.choice(len(triangles), points, p=areas / areas.sum())
    xyz = np.einsum('nc,ncd->nd', rng.dirichlet(np.ones(3), points), triangles[picked])
    xyz += rng.normal(0, 0.003, xyz.shape)
    thing = np.repeat(np.arange(len(names)), [len(shape) for shape in shapes])[picked]
    # Classes share colours, and things of one class differ, so colour alone is not enough.
    paint = np.array([_TYPICAL_COLOURS[name] for name in names]) * rng.uniform(0.75, 1.1)
    paint += rng.normal(0, 12, (len(names), 1)) + rng.normal(0, 7, paint.shape)
    colours = (paint[thing] + rng.normal(0, 5, xyz.shape)).clip(0, 255).round()
    return list(names), xyz - xyz.min(axis=0, initial=0), colours, thing


def _panel(left: float, right: float, low: float, high: float, y: float = 0) -> np.ndarray:
    """An upright rectangle along x."""
    corners = np.array([[left, y, low], [right, y, low], [right, y, high], [left, y, high]])
    return corners[[[0, 1, 2], [0, 2, 3]]]


def _things(rng: np.random.Generator) -> Iterator[_Thing]:
    length, width, height = rng.uniform((5, 4.5, 2.7), (8, 6.5, 3.4))
    floor = _panel(0, length, 0, width)[..., [0, 2, 1]]
    yield 'floor', floor
    yield 'ceiling', place(floor, (0, 0, height), 0)
    yield (
        'beam',
        box(0.15, width / 2, height, height - 0.35, length * rng.uniform(0.3, 0.7), width / 2),
    )
    corners = [(0, 0, 0), (length, 0, 0), (length, width, 0), (0, width, 0)]
    for side, feature in enumerate(rng.permutation(['window', 'door', 'board', 'bookcase'])):
        for name, shape in _wall(rng, feature, width if side % 2 else length, height):
            yield name, place(shape, corners[side], side * np.pi / 2)
    centre = (length * rng.uniform(0.45, 0.55), width * rng.uniform(0.45, 0.55), 0)
    heading = rng.integers(2) * np.pi / 2 + rng.normal(0, 0.1)
    for name, shape in _table_and_chairs(rng):
        yield name, place(shape, centre, heading)


def _wall(rng: np.random.Generator, feature: str, length: float, height: float) -> Iterator[_Thing]:
    """A wall along x and what stands against it. The room is towards +y."""
    half, low, high, depth = {
        'window': (rng.uniform(0.6, 1.1), 0.9, 2.3, -0.15),
        'door': (0.48, 0, 2.1, -0.07),
        'board': (rng.uniform(0.6, 1.1), 0.9, 2.0, 0.04),
        'bookcase': (rng.uniform(0.5, 1), 0, rng.uniform(1.5, 2.1), 0.02),
    }[feature]
    x = rng.uniform(half + 0.8, length - half - 0.8)
    left, right = x - half, x + half
    around = [(0, left, 0, height), (right, length, 0, height), (left, right, 0, low)]
    yield 'wall', np.concatenate([_panel(*part) for part in (*around, (left, right, high, height))])
    parts = [_panel(left, right, low, high, depth)]
    if feature == 'bookcase':
        parts += [box(half, 0.17, z - 0.03, z, x, 0.2) for z in np.linspace(0.1, high, 5)]
        parts += [box(0.01, 0.17, 0, high, side, 0.2) for side in (left, right)]
    yield feature, np.concatenate(parts)
    if feature == 'window':
        seat, back = box(0.9, 0.3, 0, 0.42, x, 0.55), box(0.9, 0.1, 0, 0.82, x, 0.15)
        arms = [box(0.1, 0.4, 0, 0.6, x + side, 0.45) for side in (-1, 1)]
        yield 'sofa', np.concatenate([seat, back, *arms])
    if feature == 'door' or rng.random() < 0.25:
        yield 'column', box(0.2, 0.2, 0, height, 0.2, 0.2)
    else:
        half = rng.uniform(0.12, 0.22)
        yield 'clutter', box(half, half, 0, rng.uniform(0.25, 0.7), 0.4, 0.4)


def _on_legs(half_x: float, half_y: float, height: float) -> np.ndarray:
    """A slab on four legs."""
    spots = [(x * (half_x - 0.03), y * (half_y - 0.03)) for x in (-1, 1) for y in (-1, 1)]
    legs = [box(0.02, 0.02, 0, height, *spot) for spot in spots]
    return np.concatenate([box(half_x, half_y, height - 0.04, height), *legs])


def _table_and_chairs(rng: np.random.Generator) -> Iterator[_Thing]:
    half_x, half_y, height = rng.uniform((0.7, 0.4, 0.7), (1.1, 0.55, 0.78))
    yield 'table', _on_legs(half_x, half_y, height)
    chair = np.concatenate([_on_legs(0.23, 0.23, 0.46), box(0.23, 0.02, 0.46, 0.92, y=0.22)])
    for x, y in rng.permutation([(-0.5, -1), (0.5, -1), (-0.5, 1), (0.5, 1)])[: rng.integers(2, 5)]:
        at = (x * half_x, y * (half_y + rng.uniform(0.1, 0.35)), 0)
        yield 'chair', place(chair, at, (y < 0) * np.pi + rng.normal(0, 0.25))
    for _ in range(rng.integers(2, 5)):
        size, (x, y) = rng.uniform(0.06, 0.18, 3), rng.uniform(-0.7, 0.7, 2) * (half_x, half_y)
        yield 'clutter', box(size[0], size[1], height, height + 2 * size[2], x, y)
