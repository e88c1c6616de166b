"""Power lines: a row of towers of one design, with their insulators, jumpers and wires.

Insulators and jumpers count as tower, and concrete feet as other, as in the Dutch AHN4 survey.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from .. import asprs
from .geometry import SQUARE, UP, box, direction, hanging, log_uniform, place, polyline
from .site import Site
from .towers import Design, random_design
from .truth import TrueTower, TrueWire

# Offsets (across, up) of the conductors of a phase, in units of their spacing.
_BUNDLES = (
    [(0, 0)],
    [(-0.5, 0), (0.5, 0)],
    [(0, -0.5), (0, 0.5)],
    [(-0.5, 0.3), (0.5, 0.3), (0, -0.55)],
    [(-0.5, -0.5), (0.5, -0.5), (-0.5, 0.5), (0.5, 0.5)],
)


@dataclass
class _Tower:
    origin: np.ndarray
    heading: float
    in_tension: bool
    extension: float  # The height added to its body, as a share of the design's.


class PowerLine:
    """A random line with a tower at `xy`. It goes on beyond the site in both directions.

    The `design` of its towers and the usual `span` between them are drawn unless given.
    """

    def __init__(
        self,
        site: Site,
        xy: np.ndarray,
        heading: float,
        design: Design | None = None,
        span: float | None = None,
    ) -> None:
        self.site = site
        self.rng = rng = site.rng
        self.design = design = design or random_design(rng)
        self.clearance = min(z for _, z in design.phases) - max(design.insulator, 0)
        self.half_width = max(abs(y) for y, _ in design.phases)
        bundle = 0 if design.is_pole else rng.choice(5, p=[0.36, 0.36, 0.05, 0.08, 0.15])
        self.bundle = np.array(_BUNDLES[bundle]) * rng.uniform(0.35, 0.5)
        self.v_spread = rng.uniform(0.6, 1) if rng.random() < 0.35 else 0.0
        # Sparse surveys are flown higher, with a wider footprint; dense ones with a narrower one.
        footprint = (15 / site.density) ** 0.3
        self.wire_width = footprint * rng.triangular(0.02, 0.15, 0.28) * (1 - design.is_pole / 2)
        self.bar_width = footprint * log_uniform(rng, 0.07, 0.3)
        span = span or self.clearance * rng.uniform(4, 9 if design.is_pole else 17)
        self.towers = self._route(xy, heading, span)

    def build(self) -> None:
        """Add the line to its site."""
        for tower in self.towers:
            self._build_tower(tower)
            self._build_insulators(tower)
        for first, second in pairwise(self.towers):
            self._build_span(first, second)

    def _route(self, xy: np.ndarray, heading: float, span: float) -> list[_Tower]:
        rng, site = self.rng, self.site
        turn = rng.uniform(-0.45, 0.45) if rng.random() < 0.3 else 0.0

        def tower(at: np.ndarray, facing: float, bends: bool = False) -> _Tower:
            in_tension = not self.design.is_pole and (bends or rng.random() < 0.15)
            return _Tower(site.terrain.on_ground(at), facing, in_tension, rng.uniform(-0.1, 0.2))

        towers = [tower(xy, heading, turn != 0)]
        for side in (1, -1):
            at, facing = xy, heading + side * turn
            while True:
                at = at + side * direction(facing) * span * rng.uniform(0.8, 1.2)
                towers.insert(len(towers) if side > 0 else 0, tower(at, facing))
                if not site.contains(at):
                    break
        return towers

    def _placed(self, local: np.ndarray, tower: _Tower) -> np.ndarray:
        lift = np.clip(local[..., 2:], 0, self.clearance) * tower.extension * UP
        return place(local + lift, tower.origin, tower.heading)

    def _build_tower(self, tower: _Tower) -> None:
        site, design = self.site, self.design
        width = self.bar_width * log_uniform(self.rng, 0.75, 1.3)
        bars = self._placed(np.concatenate(design.bars), tower)
        site.add_bars(bars, width, asprs.TOWER)
        site.truth.towers.append(TrueTower(tower.origin, bars[..., 2].max() - tower.origin[2]))
        for faces in design.faces:
            site.add_faces(self._placed(faces, tower), asprs.TOWER)
        if design.half_base > 1.5 and self.rng.random() < 0.4:
            half, height = self.rng.uniform(0.4, 1.5), self.rng.uniform(0.2, 0.8)
            for foot in self._placed(SQUARE * design.half_base, tower):
                origin = site.terrain.on_ground(foot[:2])
                site.add_faces(
                    place(box(half, half, -2, height), origin, tower.heading), asprs.OTHER
                )
        # Scrub may grow between the legs, but no house or tall tree.
        site.occupy(tower.origin, 1.3 * design.half_base, headroom=3.5)

    def _clamps(self, tower: _Tower, towards: _Tower) -> np.ndarray:
        """Where the phases leave a tower's insulators for the next tower."""
        hooks = self._hooks(self.design.phases, tower)
        if not tower.in_tension:
            return hooks - self.design.insulator * UP
        course = (towards.origin - tower.origin) * (1, 1, 0)
        return hooks + (course / np.linalg.norm(course) - 0.13 * UP) * self.design.insulator * 1.6

    def _hooks(self, points: list[tuple[float, float]], tower: _Tower) -> np.ndarray:
        return self._placed(np.array([(0, y, z) for y, z in points]).reshape(-1, 3), tower)

    def _build_insulators(self, tower: _Tower) -> None:
        index = next(i for i, other in enumerate(self.towers) if other is tower)
        neighbours = self.towers[max(index - 1, 0) : index] + self.towers[index + 1 : index + 2]
        hooks, length = self._hooks(self.design.phases, tower), self.design.insulator
        clamps = [self._clamps(tower, other) for other in neighbours]
        across = place((0, 1, 0), 0, tower.heading)
        spread = 0.25 if tower.in_tension else self.v_spread * length
        bars = [
            np.stack([hooks + side * spread * across, ends], axis=1)
            for ends in (clamps if tower.in_tension else clamps[:1])
            for side in (-1, 1)
        ]
        if tower.in_tension and len(clamps) == 2:
            sag = length * self.rng.uniform(0.5, 1)
            bars += [hanging(start, end, sag, 8) for start, end in zip(*clamps)]
        self.site.add_bars(np.concatenate(bars), self.bar_width * 1.5, asprs.TOWER)

    def _build_span(self, first: _Tower, second: _Tower) -> None:
        rng, site = self.rng, self.site
        length = float(np.linalg.norm(second.origin - first.origin))
        sag = min(length * rng.uniform(0.012, 0.04), 0.6 * self.clearance)
        # In real surveys, a span may return only a fifth of the pulses that the next one does.
        width = self.wire_width * (rng.uniform(0.15, 0.6) if rng.random() < 0.2 else 1)
        across = place((0, 1, 0), 0, first.heading)
        offsets = self.bundle[:, :1] * across + self.bundle[:, 1:] * UP
        phases = zip(self._clamps(first, second), self._clamps(second, first))
        shields = zip(*(self._hooks(self.design.shields, tower) for tower in (first, second)))
        for start, end in phases:
            self._build_wire(self._hang(start, end, sag * rng.uniform(0.97, 1.03), offsets), width)
        for start, end in shields:
            shield = replace(self._hang(start, end, sag * 0.8, np.zeros((1, 3))), is_shield=True)
            self._build_wire(shield, width * rng.uniform(0.2, 0.8))
        if self.design.is_pole and rng.random() < 0.2:  # A stay.
            anchor = site.terrain.on_ground(first.origin[:2] + across[:2] * rng.uniform(3, 6))
            stay = polyline([anchor, first.origin + self.clearance * 0.9 * UP])
            site.add_bars(stay, width, asprs.TOWER)

    def _hang(
        self, start: np.ndarray, end: np.ndarray, sag: float, offsets: np.ndarray
    ) -> TrueWire:
        x, y, _ = end - start
        left = np.array([-y, x, 0]) / np.hypot(x, y)
        droop = sag * (np.sin(self.site.swing) * left - np.cos(self.site.swing) * UP)
        return TrueWire(start, end, droop, offsets, is_shield=False)

    def _build_wire(self, wire: TrueWire, width: float) -> None:
        site = self.site
        site.truth.wires.append(wire)
        pieces = int(np.linalg.norm(wire.end - wire.start) / 1.5) + 2
        segments = polyline(wire.at(np.linspace(0, 1, pieces + 1)))
        segments = segments[site.contains(segments[:, 0], margin=2)]
        heights = segments[:, 0, 2] - site.terrain.elevation(segments[:, 0])
        site.limit_headroom(segments[:, 0], np.maximum(heights, 0))
        # No line is built to graze a ridge.
        widths = np.where(heights > 2.5, width, 0)
        for _ in range(self.rng.poisson(0.3)):  # Drop-outs.
            gap = self.rng.integers(len(segments) + 1)
            widths[gap : gap + self.rng.integers(2, 12)] = 0
        for offset in wire.offsets:
            site.add_bars(segments + offset, widths, asprs.WIRE)


def add_power_lines(site: Site, count: int) -> None:
    """Add lines that run roughly along x, or cross the first one."""
    rng = site.rng
    first_xy = site.size * rng.uniform(0.3, 0.7, 2)
    first_heading = rng.normal(0, 0.2) * min(1, site.size[1] / site.size[0])
    edges = {}  # How far the lines so far reach to each side of the first.
    for index in range(count):
        if index == 0:
            line = PowerLine(site, first_xy, first_heading)
            edges = dict.fromkeys((-1, 1), line.half_width)
        else:
            side = (-1) ** index
            offset = edges[side] + rng.uniform(14, 30)
            shift = place(
                (rng.uniform(-0.3, 0.3) * site.size[0], side * offset, 0), 0, first_heading
            )
            heading = first_heading + (rng.uniform(0.4, 2.7) if rng.random() < 0.25 else 0)
            line = PowerLine(site, first_xy + shift[:2], heading)
            edges[side] = offset + line.half_width
        line.build()
