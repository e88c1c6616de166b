import csv
from itertools import pairwise

import numpy as np
import pytest
from scipy.optimize import brentq

from cfsa_seg.cli import main
from cfsa_seg.io import Cloud, write_las

ORIGIN = np.array([500_000.0, 4_000_000.0, 100.0])
PHASES = [(-5, 22), (0, 22), (5, 22)]  # Across the line, and above the ground.


def catenary(start, end, constant, shares, swing=0.0):
    """Exact points of a hanging wire, worked out apart from the product's own formula."""
    chord = np.subtract(end, start, dtype=float)
    left = np.array([-chord[1], chord[0], 0]) / np.hypot(*chord[:2])
    up = np.cos(np.radians(swing)) * np.array([0, 0, 1]) - np.sin(np.radians(swing)) * left
    rise = chord @ up
    level = chord - rise * up
    run = np.linalg.norm(level)

    def height(x, lowest):
        return constant * (np.cosh((x - lowest) / constant) - np.cosh(lowest / constant))

    lowest = brentq(lambda lowest: height(run, lowest) - rise, -5 * constant, 5 * constant)
    return start + shares[:, None] * level + height(shares * run, lowest)[:, None] * up


class Scene:
    """Plain ground, and whatever a test puts on it."""

    def __init__(self, size=(300, 40), slope=0.0, seed=0):
        self.rng, self.slope = np.random.default_rng(seed), slope
        self.size, self.parts = np.array(size), []
        self.add(self.on_ground(self.rng.random((int(0.6 * self.size.prod()), 2)) * size), 2)

    def on_ground(self, xy):
        return np.concatenate([xy, self.slope * np.asarray(xy)[..., :1]], axis=-1)

    def add(self, xyz, code):
        self.parts.append((xyz, np.broadcast_to(code, len(xyz))))

    def wire(self, start, end, constant=1000, code=14, per_metre=1.5, swing=0, bundle=0, gap=None):
        shares = self.rng.random(int(per_metre * np.linalg.norm(np.subtract(end, start))))
        if gap:
            shares = shares[(shares < gap[0]) | (shares > gap[1])]
        xyz = catenary(start, end, constant, shares, swing)
        xyz[:, 1] += bundle * self.rng.choice([-1, 1], len(xyz))
        self.add(xyz + self.rng.normal(0, 0.03, xyz.shape), code)

    def tower(self, xy, height=28, half_base=2.5, arm=(5, 24), code=15):
        z = self.rng.random(300) * height
        corners = self.rng.choice([-1, 1], (300, 2)) * half_base * (1 - z / height)[:, None]
        beam = np.linspace((0, -arm[0], arm[1]), (0, arm[0], arm[1]), 40)
        self.add(self.on_ground(xy) + np.vstack([np.column_stack([corners, z]), beam]), code)

    def line(self, places, tower_code=15, phases=PHASES, shield=True, **wire):
        for xy in places:
            self.tower(xy, code=tower_code)
        feet = self.on_ground(np.array(places, float))
        for start, end in pairwise(feet):
            for y, z in phases:
                self.wire(start + (0, y, z), end + (0, y, z), **wire)
            if shield:
                code = wire.get('code', 14)
                self.wire(start + (0, 0, 28), end + (0, 0, 28), 1300, code, per_metre=0.7)

    def tree(self, xy, top, radius=2.0):
        """A ball of leaves on a trunk. Its highest point is exactly `top` above the ground."""
        leaves = self.rng.normal(size=(300, 3))
        leaves *= (
            radius * self.rng.random((300, 1)) ** 0.3 / np.linalg.norm(leaves, axis=1)[:, None]
        )
        trunk = np.linspace((0, 0, 0.5), (0, 0, top), 30)
        self.add(self.on_ground(xy) + np.vstack([0.9 * leaves + (0, 0, top - radius), trunk]), 5)

    def cloud(self):
        xyz, labels = (np.concatenate(column) for column in zip(*self.parts))
        inside = ((xyz[:, :2] >= 0) & (xyz[:, :2] <= self.size)).all(axis=1)
        return Cloud(xyz[inside] + ORIGIN, {}, labels[inside])

    def save(self, path):
        write_las(path, self.cloud())
        return path


@pytest.fixture
def scene():
    return Scene


@pytest.fixture
def origin():
    return ORIGIN


@pytest.fixture(scope='session')
def exact_catenary():
    return catenary


@pytest.fixture
def one_span():
    """A span of 200 m between two cut ones, with a tree 3 m below the middle of the middle wire."""
    made = Scene()
    made.line([(-150, 20), (50, 20), (250, 20), (450, 20)])
    made.tree((150, 20), top=22 - 5.004 - 3)
    return made


@pytest.fixture
def run(tmp_path):
    """Run the command, and return its tables."""

    def run_lines(*arguments):
        assert main(['lines', *map(str, arguments), '-o', str(tmp_path / 'out')]) == 0
        tables = {}
        for path in (tmp_path / 'out').glob('*.csv'):
            with path.open(encoding='utf-8-sig', newline='') as table:
                tables[path.stem] = list(csv.DictReader(table))
        return tables

    return run_lines
