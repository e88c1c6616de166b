"""An airborne laser scanner: slanted pulses on a lattice, with shadows and multiple returns."""

import numpy as np
from numpy.typing import ArrayLike

from .. import asprs
from .geometry import direction, enumerate_repeats, log_uniform, unit_vectors
from .site import Site

_MAX_RETURNS = 7
# Columns of a table of hits.
_XYZ, _PULSE, _CODE, _OPACITY = slice(0, 3), slice(3, 5), 5, 6


def scan(site: Site, ground: bool = True) -> tuple[np.ndarray, ...]:
    """Fly over a site. Returns xyz, codes, return numbers and numbers of returns.

    Without `ground`, only the points of the things on the site are made, which is much faster.
    """
    rng = site.rng
    strips = int(rng.integers(1, 3 + np.log10(max(site.density, 1)) * 1.3))
    dead_zone = log_uniform(rng, 0.3, 1.5)
    noise = log_uniform(rng, 0.008, 0.05)
    heading = rng.uniform(0, 2 * np.pi)
    returns = []
    for index in range(strips):
        strip = _Strip(site, site.density / strips, heading + rng.normal(0, 0.2))
        xyz, *columns = strip.returns(dead_zone, ground)
        # Strips never register perfectly, and one may end within the site.
        xyz = xyz + rng.normal(0, noise, xyz.shape) + rng.normal(0, noise * 0.7, 3)
        kept = site.contains(xyz)
        if index and rng.random() < 0.2:
            kept &= (xyz[:, :2] - rng.random(2) * site.size) @ direction(heading) > 0
        returns.append([column[kept] for column in (xyz, *columns)])
    return _joined(returns)


def _joined(parts: list) -> tuple[np.ndarray, ...]:
    return tuple(np.concatenate(column) for column in zip(*parts))


def _hits(xyz: np.ndarray, lattice: np.ndarray, code: ArrayLike, opacity: ArrayLike) -> np.ndarray:
    hits = np.empty((len(xyz), 7))
    hits[:, _XYZ], hits[:, _PULSE] = xyz, np.rint(lattice)
    hits[:, _CODE], hits[:, _OPACITY] = code, opacity
    return hits


class _Strip:
    """One pass of the aircraft. Each pulse lands near an integer point of the lattice."""

    def __init__(self, site: Site, density: float, heading: float) -> None:
        self.site, self.rng, self.density = site, site.rng, density
        self.lean = np.tan(self.rng.uniform(0.04, 0.45)) * direction(self.rng.uniform(0, 2 * np.pi))
        stretch = log_uniform(self.rng, 1, 1.7)
        along, across = direction(heading), direction(heading + np.pi / 2)
        axes = np.stack([along / stretch, across * stretch + along * self.rng.uniform(-0.3, 0.3)])
        self.to_ground = axes / np.sqrt(density)
        self.to_lattice = np.linalg.inv(self.to_ground)
        self.wobble = self.rng.uniform(0.05, 0.49) * self.rng.uniform(-1, 1, (127, 127, 2))

    def returns(self, dead_zone: float, ground: bool) -> tuple[np.ndarray, ...]:
        """Follow each pulse down through its hits until one stops it."""
        if ground:
            hits = np.concatenate([self._ground(), self._faces(), self._bars(), self._foliage()])
        else:
            things = np.concatenate([self._faces(), self._bars(), self._foliage()])
            hits = np.concatenate([self._ground_under(things), things])
        height = self._height(hits[:, _XYZ])
        pulse = hits[:, _PULSE].astype(np.int64) @ (1 << 24, 1)
        order = np.flatnonzero(height > -1e-6)
        keys = pulse[order] * (1 << 14) - (height[order] * 32).astype(np.int64)
        # NumPy's default sort orders ties by the processor, and a seed must give one scene on all.
        order = order[np.argsort(keys, kind='stable')]

        stops = self.rng.random(len(order)) < hits[order, _OPACITY]
        order = order[_count_before(stops, pulse[order]) == 0]
        # The receiver is blind for a moment after each echo.
        blind = np.zeros(len(order), bool)
        blind[1:] = (np.diff(pulse[order]) == 0) & (-np.diff(height[order]) < dead_zone)
        order = order[~blind]
        every = np.ones(len(order), bool)
        number = _count_before(every, pulse[order]) + 1
        total = number + _count_before(every, pulse[order][::-1])[::-1]

        xyz, codes = hits[order, _XYZ], hits[order, _CODE].astype(np.int64)
        plant = codes == asprs.HIGH_VEGETATION
        codes[plant] = asprs.LOW_VEGETATION + np.digitize(height[order][plant], (0.5, 1.5))
        lost = (codes == asprs.GROUND) & (self.site.terrain.is_pond(xyz) | (not ground))
        kept = ~lost & (number <= _MAX_RETURNS)
        return xyz[kept], codes[kept], number[kept], np.minimum(total[kept], _MAX_RETURNS)

    def _height(self, xyz: np.ndarray) -> np.ndarray:
        return xyz[..., 2] - self.site.terrain.elevation(xyz)

    def _project(self, xyz: np.ndarray) -> np.ndarray:
        """Where the pulses through points land on the lattice."""
        return (xyz[..., :2] - self._height(xyz)[..., None] * self.lean) @ self.to_lattice

    def _pulses_around(self, polygons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pulses in the bounding box of each polygon (P, corners, 2): owners and places."""
        low = np.floor(polygons.min(axis=1)).astype(int)
        shape = np.ceil(polygons.max(axis=1)).astype(int) - low + 1
        owner, rank = enumerate_repeats(shape.prod(axis=1))
        aimed = low[owner] + np.stack(np.divmod(rank, shape[owner, 1]), axis=1)
        # A pulse strays by the same amount for every surface, or it would slip through seams.
        return owner, aimed + self.wobble[tuple((aimed % len(self.wobble)).T)]

    def _ground(self) -> np.ndarray:
        corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * self.site.size @ self.to_lattice
        _, lattice = self._pulses_around(corners[None])
        xy = lattice @ self.to_ground
        inside = self.site.contains(xy)
        return _hits(self.site.terrain.on_ground(xy[inside]), lattice[inside], asprs.GROUND, 1)

    def _ground_under(self, hits: np.ndarray) -> np.ndarray:
        """Where the pulses of hits would end, so that their returns are counted rightly."""
        return _hits(self.site.terrain.on_ground(hits[:, :2]), hits[:, _PULSE], asprs.GROUND, 1)

    def _faces(self) -> np.ndarray:
        triangles, codes = _joined(self.site.faces)
        flat = self._project(triangles)
        edges = flat[:, 1:] - flat[:, :1]
        seen = np.abs(np.linalg.det(edges)) > 1e-9
        triangles, codes, flat = triangles[seen], codes[seen], flat[seen]
        owner, lattice = self._pulses_around(flat)
        weights = np.einsum(
            'ni,nij->nj', lattice - flat[owner, 0], np.linalg.inv(edges[seen])[owner]
        )
        inside = (weights >= 0).all(axis=1) & (weights.sum(axis=1) <= 1)
        owner, weights = owner[inside], weights[inside]
        first, others = triangles[owner, 0], triangles[owner, 1:]
        xyz = first + np.einsum('nj,njk->nk', weights, others - first[:, None])
        return _hits(xyz, lattice[inside], codes[owner], 1)

    def _bars(self) -> np.ndarray:
        segments, width, codes = _joined(self.site.bars)
        step = segments[:, 1] - segments[:, 0]
        shadow = step[:, :2] - step[:, 2:] * self.lean
        length = np.linalg.norm(shadow, axis=1) + 1e-9
        expected = length * width * self.density
        # Hits are spread more evenly than chance would have them, as the pulses are.
        tries = np.ceil(1.5 * expected).astype(int)
        owner, rank = enumerate_repeats(tries)
        hit = self.rng.random(len(owner)) * tries[owner] < expected[owner]
        owner, rank = owner[hit], rank[hit]
        along = (rank + self.rng.random(len(owner))) / tries[owner]
        xyz = segments[owner, 0] + along[:, None] * step[owner]
        # An echo is recorded on the pulse's axis, wherever in the footprint the bar was.
        aside = width[owner] * self.rng.uniform(-0.5, 0.5, len(owner)) / length[owner]
        xyz[:, :2] += aside[:, None] * shadow[owner, ::-1] * (1, -1)
        opacity = np.where(codes[owner] == asprs.WIRE, 0.02, 0.15)
        return _hits(xyz, self._project(xyz), codes[owner], opacity)

    def _foliage(self) -> np.ndarray:
        centres, radii, layers, opacity = _joined(self.site.foliage)
        counts = self.rng.poisson(np.pi * radii[:, 0] * radii[:, 1] * layers * self.density)
        owner, _ = enumerate_repeats(counts)
        depth = self.rng.random((len(owner), 1)) ** 0.3 + self.rng.normal(0, 0.08, (len(owner), 1))
        xyz = centres[owner] + unit_vectors(self.rng, len(owner)) * depth * radii[owner]
        return _hits(xyz, self._project(xyz), asprs.HIGH_VEGETATION, opacity[owner])


def _count_before(flags: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """How many earlier items of each item's run of equal `groups` are flagged."""
    before = np.cumsum(flags) - flags
    starts = np.diff(groups, prepend=groups[:1] - 1) != 0
    return before - np.maximum.accumulate(before * starts)
