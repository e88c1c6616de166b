"""Training scenes: windows of real and generated surveys, altered at random as they are drawn."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from .. import asprs
from ..io import Cloud
from ..synthetic import corridor
from ..synthetic.geometry import log_uniform, place
from . import faults, halls, landforms, plants, things, water
from . import labels as lb
from .patch import Patch
from .prepare import RETURNS, read_prepared
from .sources import TRAINING, Source
from .tracts import POINTS, SPARSEST, Tract

Alteration = Callable[[Patch], None]

GENERATED_SHARE = 0.12
PLAIN_SHARE = 0.25  # Of the scenes get no new land or structure.
WITHOUT_RETURNS = 0.25
# Each step picks at most one of its alterations, with these chances.
STEPS: tuple[dict[Alteration, float], ...] = (
    {landforms.clear_land: 0.13},
    {landforms.add_relief: 0.45},
    {halls.add_houses: 0.2},
    {water.add_water: 0.2, water.add_bridge: 0.16, halls.add_halls: 0.36, halls.add_yard: 0.06},
    {things.add_street_things: 0.25},
    {things.add_power_line: 0.24, things.add_street_lines: 0.14, things.add_valley_span: 0.04},
)
FAULTS: tuple[dict[Alteration, float], ...] = (
    {plants.add_undergrowth: 0.15},
    {faults.misalign_strips: 0.14, faults.add_ranging_error: 0.08},
    {faults.add_holes: 0.05, plants.close_canopy: 0.27},
    {faults.split_pulses: 0.7, faults.keep_last_returns: 0.1},
    {faults.thin_at_random: 0.25},
    {faults.clip_outline: 0.12},
    {faults.add_low_noise: 0.3},
    {faults.add_high_noise: 0.25},
)


class TrainingScenes:
    """The files that `prepare` wrote and a pool of generated scenes, in memory.

    Make it once, before loader workers fork: they then share its arrays and its compiled code.
    """

    def __init__(
        self,
        folder: Path,
        generated: int = 300,
        seed: int = 0,
        workers: int | None = None,
        sources: tuple[Source, ...] = TRAINING,
    ) -> None:
        with ProcessPoolExecutor(workers, get_context('fork')) as pool:
            real = pool.map(_real_tract, [folder / f'{source.name}.laz' for source in sources])
            made = pool.map(generated_tract, [(seed, index) for index in range(generated)])
            self.tracts = [*real, *made]
        weights = np.array([source.weight for source in sources])
        odds = np.append(
            (1 - GENERATED_SHARE) * weights / weights.sum(),
            np.full(generated, GENERATED_SHARE) / generated,
        )
        self.odds = odds / odds.sum()
        landforms.add_relief(self.tracts[0].cut(np.random.default_rng(seed)))  # Compiles.

    def draw(self, rng: np.random.Generator) -> Cloud:
        return altered_scene(self.tracts[rng.choice(len(self.tracts), p=self.odds)], rng)


def altered_scene(tract: Tract, rng: np.random.Generator) -> Cloud:
    """One scene in metres, with the labels of `labels` and, mostly, with returns."""
    patch = tract.cut(rng)
    for _ in range(2):  # A window of a ragged or narrow file may be nearly empty.
        if len(patch.xyz) < POINTS[0] / 2:
            patch = tract.cut(rng)
    if rng.random() > PLAIN_SHARE:
        _alter(patch, _steps_for(patch))
    _alter(patch, FAULTS)

    scale = log_uniform(rng, 0.85, 1.2)
    stretch = scale * np.array([rng.choice([-1, 1]), 1, rng.uniform(0.9, 1.15)])
    # Most files are squares that face north, and their rasters have no empty corners.
    heading = rng.uniform(0, 2 * np.pi) if rng.random() < 0.6 else rng.integers(4) * np.pi / 2
    xyz = patch.xyz @ place(np.diag(stretch), 0, heading)
    with_returns = tract.has_returns and rng.random() > WITHOUT_RETURNS
    fields = dict(zip(RETURNS, patch.returns.T.astype(np.float32))) if with_returns else {}
    return Cloud(xyz, fields, patch.labels.astype(np.int64))


def _steps_for(patch: Patch) -> tuple[dict[Alteration, float], ...]:
    """Water must stay level and spans must keep their shape, so the land under them is left."""
    counts = np.bincount(patch.labels, minlength=lb.UNLABELLED)
    level = counts[[lb.WATER, lb.BRIDGE, lb.GROUND_OR_WATER]].sum()
    if counts[lb.WIRE] or level > 0.004 * counts.sum():
        return ({things.add_street_things: 0.2}, {things.add_power_line: 0.25})
    patch.labels[patch.has(lb.WATER)] = lb.GROUND_OR_WATER  # A few points, soon to be tilted.
    return STEPS


def _alter(patch: Patch, steps: tuple[dict[Alteration, float], ...]) -> None:
    for step in steps:
        picked = np.searchsorted(np.cumsum(list(step.values())), patch.rng.random())
        if picked < len(step):
            list(step)[picked](patch)


def _real_tract(path: Path) -> Tract:
    return Tract(read_prepared(path))


def generated_tract(seed: tuple[int, int]) -> Tract:
    rng = np.random.default_rng(seed)
    density = log_uniform(rng, SPARSEST, 4) if rng.random() < 0.2 else log_uniform(rng, 4, 150)
    side = float(np.clip(np.sqrt(110_000 / density), 40, 260))
    lines = int(rng.choice([0, 1, 2], p=[0.4, 0.45, 0.15]))
    cloud = corridor(int(rng.integers(2**32)), (side, side), density, lines)
    assert cloud.labels is not None
    cloud = cloud.rows(cloud.labels != asprs.NOISE)  # That code is both high and low noise.
    assert cloud.labels is not None
    cloud.labels = lb.classes_of(cloud.labels)
    return Tract(cloud)
