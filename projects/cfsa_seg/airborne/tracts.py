"""A labelled tract of land, indexed so that any window can be cut from it at any density."""

import numpy as np

from ..io import Cloud
from ..synthetic.geometry import enumerate_repeats, log_uniform
from . import labels as lb
from .patch import Frame, Patch
from .prepare import RETURNS, pulses_of
from .surface import density_of

SPARSEST = 0.2  # Pulses a square metre.
POINTS = (75_000, 180_000)  # In a scene, before it is altered.
_CELL = 8
_WIDEST = 560  # Metres.
# Its multiples fall evenly in any interval, so thinning leaves few clumps.
_GOLDEN = (5**0.5 - 1) / 2
_WORTH_SEEKING = (lb.BUILDING, lb.WATER, lb.BRIDGE, lb.WIRE, lb.OTHER)


class Tract:
    """Points sorted by their cell in plan, then by a rank from 0 to 1 that a pulse's returns share.

    Thinning keeps an interval of ranks. Beyond its edges the tract goes on as its mirror image,
    unless it has wires, which would be kinked.
    """

    def __init__(self, cloud: Cloud) -> None:
        assert cloud.labels is not None
        xyz = cloud.xyz - np.append(cloud.xyz[:, :2].min(axis=0), np.median(cloud.xyz[:, 2]))
        self.extent = xyz[:, :2].max(axis=0) + 0.01
        self.shape = np.ceil(self.extent / _CELL).astype(int)
        self.cell = self.extent / self.shape
        pulse = pulses_of(cloud)
        # Short runs start at random, or the ranks would beat against the scan lines.
        starts = np.random.default_rng(0).random(len(pulse))
        rank = (starts[pulse // 16] + pulse * _GOLDEN) % 1
        keys = (xyz[:, :2] // self.cell) @ (self.shape[1], 1) + rank
        order = np.argsort(keys, kind='stable')
        returns = np.stack([cloud.fields[name] for name in RETURNS], axis=1).astype(np.uint8)
        self.keys, self.xyz = keys[order], xyz[order].astype(np.float32)
        self.labels, self.returns = cloud.labels[order].astype(np.uint8), returns[order].clip(1)

        self.has_returns = bool(returns.max() > 1)
        ends = self.returns[:, 0] >= self.returns[:, 1]
        self.density = density_of(self.xyz[ends])
        self.points_per_pulse = density_of(self.xyz) / self.density
        sought = {label: np.flatnonzero(self.labels == label) for label in _WORTH_SEEKING}
        self.sights = [rows for rows in sought.values() if len(rows) > 200]
        self.mirrors = not len(sought[lb.WIRE])

    def cut(self, rng: np.random.Generator) -> Patch:
        """A random window, at the tract's own density or a lower one."""
        density = self.density
        if rng.random() < 0.48 and density > SPARSEST:
            density = log_uniform(rng, SPARSEST, density)
        area = log_uniform(rng, *POINTS) / (density * self.points_per_pulse)
        core = np.ceil(min(np.sqrt(area), _WIDEST) / self.cell).astype(int)  # In cells.
        if not self.mirrors:
            core = np.minimum(core, self.shape)
        rim, outer_share = 0, 1.0
        if self.mirrors and area < 200**2 and rng.random() < 0.4:
            core = np.ceil(0.85 * core).astype(int)
            rim = int((rng.uniform(220, 400) / _CELL - core.max()) / 2)
            outer_share = min(1, 0.35 * core.prod() / ((core + 2 * rim).prod() - core.prod()))
        first = (self._focus(rng) // self.cell - core * rng.uniform(0.2, 0.7, 2)).astype(int)
        # The core keeps within a tract that is large enough.
        first = np.where(self.shape >= core, first.clip(0, np.abs(self.shape - core)), first)
        frame = Frame((core + 2 * rim) * self.cell, core * self.cell, density, outer_share)
        return self._gather(rng, first - rim, frame)

    def _focus(self, rng: np.random.Generator) -> np.ndarray:
        if self.sights and rng.random() < 0.6:
            return self.xyz[rng.choice(self.sights[rng.integers(len(self.sights))]), :2]
        return self.xyz[rng.integers(len(self.xyz)), :2]

    def _gather(self, rng: np.random.Generator, first: np.ndarray, frame: Frame) -> Patch:
        wanted = np.indices(np.rint(frame.size / self.cell).astype(int)).reshape(2, -1).T
        copy, within = np.divmod(wanted + first, self.shape)
        mirrored = copy % 2 == 1
        cells = np.where(mirrored, self.shape - 1 - within, within) @ (self.shape[1], 1)
        share = frame.density / self.density * frame.share_at((wanted + 0.5) * self.cell)
        # Each copy keeps other pulses, or the points beside a mirror would come in pairs.
        lowest = cells + (1 - share) * ((rng.random() + copy @ (_GOLDEN, _GOLDEN**3)) % 1)
        start, stop = np.searchsorted(self.keys, (lowest, lowest + share))
        owner, rank = enumerate_repeats(stop - start)
        rows = start[owner] + rank

        xyz = self.xyz.take(rows, axis=0).astype(float)
        shift = (copy + mirrored) * self.extent - first * self.cell
        for axis in (0, 1):
            sign = np.where(mirrored[:, axis], -1.0, 1.0)
            xyz[:, axis] = xyz[:, axis] * sign[owner] + shift[:, axis][owner]
        return Patch(rng, frame, xyz, self.labels[rows], self.returns.take(rows, axis=0))
