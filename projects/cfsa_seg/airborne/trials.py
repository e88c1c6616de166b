"""Small generated surveys of hard terrain, each with the labels that a model must get right.

They share `synthetic` with the training scenes, but none of the code that alters those.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..io import Cloud
from ..synthetic.geometry import box, place
from ..synthetic.lines import PowerLine
from ..synthetic.scanner import scan
from ..synthetic.site import Site
from ..synthetic.terrain import Terrain, smooth_noise
from ..synthetic.towers import Design, lattice_mast, pole
from ..synthetic.town import add_buildings
from ..synthetic.vegetation import add_trees
from . import labels as lb
from .prepare import RETURNS

Relief = Callable[[np.ndarray, np.ndarray], np.ndarray]  # z of x and y, measured from the middle.


@dataclass(frozen=True)
class Trial:
    """A cloud whose labels are classes, and the classes that are judged in it."""

    cloud: Cloud
    judged: tuple[int, ...]

    def results(self, predicted_codes: np.ndarray) -> dict[str, tuple[float, float]]:
        """For each judged class, the share of its points that are right, and the target."""
        right = lb.classes_of(predicted_codes) == self.cloud.labels
        return {
            lb.NAMES[label]: (
                float(right[self.cloud.labels == label].mean()),
                0.95 if label in (lb.LOW_NOISE, lb.HIGH_NOISE) else 0.97,
            )
            for label in self.judged
        }


def low_noise() -> Trial:
    """One point in a hundred is 0.5 to 15 m under a village."""
    site = _village(_site((70, 70), 5))
    cloud = _fly(site)
    xyz = site.terrain.on_ground(site.rng.random((len(cloud.xyz) // 100, 2)) * site.size)
    xyz[:, 2] -= site.rng.uniform(0.5, 15, len(xyz))
    return Trial(_with(cloud, xyz, lb.LOW_NOISE), (lb.LOW_NOISE, lb.GROUND, lb.BUILDING))


def high_noise() -> Trial:
    """Lone birds, and a wisp of haze 250 m up."""
    site = _village(_site((70, 70), 5))
    birds = site.rng.uniform((0, 0, 60), (70, 70, 400), (20, 3))
    haze = site.rng.normal((35, 35, 250), (10, 10, 3), (100, 3))
    cloud = _with(_fly(site), np.concatenate([birds, haze]), lb.HIGH_NOISE)
    return Trial(cloud, (lb.HIGH_NOISE, lb.GROUND))


def flat_roof(width: float, density: float) -> Trial:
    site = _site((width + 60, width + 60), density)
    hall = place(box(width / 2, width / 2, -1, 9), np.append(site.size / 2, 0), 0.05)
    site.add_faces(hall, lb.CODES[lb.BUILDING])
    return Trial(_fly(site), (lb.BUILDING, lb.GROUND))


def cliff() -> Trial:
    """25 m high at 75 degrees, under a plateau."""
    steepness = np.tan(np.radians(75))
    site = _site((80, 70), 5, lambda x, y: np.clip(steepness * (x + 3 * np.sin(y / 9)), 0, 25))
    return Trial(_fly(site), (lb.GROUND,))


def steep_town() -> Trial:
    site = _village(_site((90, 90), 4, lambda x, y: np.tan(np.radians(40)) * x))
    return Trial(_fly(site), (lb.BUILDING, lb.GROUND))


def sparse_hills() -> Trial:
    def hills(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return 22 * np.sin(x / 45) * np.cos(y / 60) + 4 * np.sin(x / 13 + y / 17)

    site = _site((300, 300), 0.2, hills)
    _plant(site, per_hectare=40, height=15)
    return Trial(_fly(site), (lb.GROUND, lb.VEGETATION))


def valley_span() -> Trial:
    """Wires 150 m over a valley's floor."""
    site = _site((420, 40), 3, lambda x, y: -130 * np.exp(-((x / 90) ** 2)))
    _string(site, lattice_mast(site.rng), span=400)
    return Trial(_fly(site), (lb.WIRE,))


def span_over_forest() -> Trial:
    """The trees come within a few metres of the sagging wires."""
    site = _site((160, 40), 6)
    _string(site, lattice_mast(site.rng), span=280)
    _plant(site, per_hectare=200, height=24)
    return Trial(_fly(site), (lb.WIRE, lb.VEGETATION))


def street_line() -> Trial:
    site = _site((110, 40), 10)
    _string(site, pole(site.rng), span=40)
    return Trial(_fly(_village(site)), (lb.WIRE,))


def two_strips() -> Trial:
    """Two passes over a village, 0.3 m apart in height."""
    site = _village(_site((70, 70), 3))
    first, second = _fly(site), _fly(site)
    second.xyz[:, 2] += 0.3
    return Trial(_joined(first, second), (lb.GROUND, lb.BUILDING))


def river_and_bridge() -> Trial:
    """A river 40 m wide that returns a third of its pulses, under a deck 10 m wide."""
    site = _site((120, 90), 4, lambda x, y: np.clip((np.abs(x) - 30) / 2, -6, 0))
    level = -5.0
    site.terrain.heights = np.maximum(site.terrain.heights, level)
    site.add_faces(place(box(30, 5, -1, 0.05), (60, 45, 0), 0), lb.CODES[lb.BRIDGE])
    cloud = _fly(site)
    wet = (cloud.labels == lb.GROUND) & (site.terrain.elevation(cloud.xyz) < level + 1e-6)
    assert cloud.labels is not None
    cloud.labels[wet] = lb.WATER
    cloud = cloud.rows(~wet | (site.rng.random(len(wet)) < 1 / 3))
    return Trial(cloud, (lb.WATER, lb.BRIDGE, lb.GROUND))


TRIALS: dict[str, Callable[[], Trial]] = {
    'low noise': low_noise,
    'birds and haze': high_noise,
    'roof 40 m wide': partial(flat_roof, 40, 3),
    'roof 120 m wide': partial(flat_roof, 120, 1.5),
    'roof 300 m wide': partial(flat_roof, 300, 0.5),
    'cliff': cliff,
    'town on a slope': steep_town,
    'sparse hills': sparse_hills,
    'span over a valley': valley_span,
    'span over forest': span_over_forest,
    'street line': street_line,
    'two strips': two_strips,
    'river and bridge': river_and_bridge,
}


def _site(size: tuple[float, float], density: float, relief: Relief | None = None) -> Site:
    rng, extent, cell = np.random.default_rng(0), np.array(size, float), 0.5
    x, y = np.meshgrid(
        *(np.arange(0, side + cell, cell) - side / 2 for side in size), indexing='ij'
    )
    heights = 0.15 * smooth_noise(rng, extent, x.shape, 25)
    heights += 0.02 * smooth_noise(rng, extent, x.shape, 2)
    if relief:
        heights += relief(x, y)
    return Site(rng, Terrain(extent, cell, heights), density)


def _village(site: Site) -> Site:
    add_buildings(site, per_hectare=25)
    _plant(site, per_hectare=30, height=10)
    return site


def _plant(site: Site, per_hectare: float, height: float) -> None:
    xy = site.scatter(per_hectare)
    add_trees(site, xy, height * site.rng.uniform(0.7, 1.2, len(xy)))


def _string(site: Site, design: Design, span: float) -> None:
    PowerLine(site, np.array([10, site.size[1] / 2]), 0, design, span).build()


def _fly(site: Site) -> Cloud:
    xyz, codes, *returns = scan(site)
    return Cloud(xyz, dict(zip(RETURNS, returns)), lb.classes_of(codes))


def _with(cloud: Cloud, xyz: np.ndarray, label: int) -> Cloud:
    single = dict.fromkeys(RETURNS, np.ones(len(xyz)))
    return _joined(cloud, Cloud(xyz, single, np.full(len(xyz), label)))


def _joined(first: Cloud, second: Cloud) -> Cloud:
    assert first.labels is not None and second.labels is not None
    fields = {name: np.append(first.fields[name], second.fields[name]) for name in RETURNS}
    return Cloud(np.vstack([first.xyz, second.xyz]), fields, np.append(first.labels, second.labels))
