"""What goes wrong in surveys: false echoes, strips that disagree, and holes."""

import numpy as np
from scipy import ndimage

from ..synthetic.geometry import log_uniform
from . import labels as lb
from .patch import LEAST_GROUND, Patch


def add_low_noise(patch: Patch) -> None:
    """Echoes from 0.5 to 80 m under the ground, in up to 2% of the points."""
    rng = patch.rng
    count = int(len(patch.xyz) * log_uniform(rng, 3e-4, 0.02)) + 1
    xyz = patch.xyz[rng.integers(len(patch.xyz), size=count)]
    deepest = log_uniform(rng, 3, 80)
    if rng.random() < 0.5:
        depth = rng.uniform(0.5, deepest, count)
    else:
        depth = 0.5 * (deepest / 0.5) ** rng.random(count)
    if rng.random() < 0.35:  # Glass and wet metal give them in clusters.
        size = rng.integers(3, 40)
        leader = np.arange(count) // size
        clustered = rng.random(count) < 0.7
        xyz[clustered] = xyz[leader[clustered]]
        depth[clustered] = depth[leader[clustered]] * rng.uniform(1, 1.15, clustered.sum())
    xyz[:, :2] += rng.normal(0, max(0.6, patch.frame.density**-0.5), (count, 2))
    # On a slope, a point is noise only if it is also below the ground beside it.
    xyz[:, 2] = patch.sample(ndimage.minimum_filter(patch.ground, 3), xyz) - depth
    last_of = rng.choice([1, 1, 2, 3], (count, 1))
    patch.append(xyz, lb.LOW_NOISE, last_of)


def add_high_noise(patch: Patch) -> None:
    """Single far points, flocks of birds, or a layer of haze."""
    rng = patch.rng
    match rng.choice(['single', 'single', 'birds', 'haze']):
        case 'single':
            count = int(log_uniform(rng, 3, 400))
            xyz = patch.xyz[rng.integers(len(patch.xyz), size=count)]
            height = 12 * (log_uniform(rng, 60, 1200) / 12) ** rng.random(count)
        case 'birds':
            flocks = rng.integers(1, 12)
            flock = rng.integers(flocks, size=flocks * rng.integers(2, 25))
            xyz = patch.xyz[rng.integers(len(patch.xyz), size=flocks)][flock]
            spread = log_uniform(rng, 0.3, 8)
            xyz[:, :2] += rng.normal(0, spread, (len(xyz), 2))
            height = (20 * 15 ** rng.random(flocks))[flock] + rng.normal(0, spread / 3, len(xyz))
        case _:
            count = int(log_uniform(rng, 100, 4000))
            xyz = np.zeros((count, 3))
            xyz[:, :2] = patch.spot() + rng.normal(0, log_uniform(rng, 5, 100), (count, 2))
            base = log_uniform(rng, 50, 600)
            height = base + np.abs(rng.normal(0, log_uniform(rng, 1, 40), count))
    skyline = ndimage.maximum_filter(patch.top(patch.xyz), 2 * int(8 / patch.cell) + 1)
    xyz[:, 2] = patch.sample(skyline, xyz) + height
    returns = np.stack([np.ones(len(xyz)), rng.choice([1, 2], len(xyz))], axis=1)
    inside = patch.covers(xyz)
    patch.append(xyz[inside], lb.HIGH_NOISE, returns[inside])


def misalign_strips(patch: Patch) -> None:
    """Two strips up to 0.4 m apart in height, which overlap in a band or everywhere."""
    rng = patch.rng
    _, across = patch.axes(patch.spot(), rng.uniform(0, 2 * np.pi))
    overlap = np.abs(across) < log_uniform(rng, 15, 400)
    share = np.where(overlap, rng.uniform(0.25, 0.75), across > 0)
    second = rng.random(len(patch.xyz)) < share.take(patch.cells(patch.xyz))
    aside = rng.normal(0, log_uniform(rng, 0.08, 0.5), 2)  # This doubles a pitched roof.
    patch.xyz[second] += np.append(aside, rng.uniform(0.08, 0.42))


def add_ranging_error(patch: Patch) -> None:
    """The scatter of an old or a cheap scanner."""
    patch.xyz[:, 2] += patch.rng.normal(0, patch.rng.uniform(0.02, 0.07), len(patch.xyz))


def split_pulses(patch: Patch) -> None:
    """Rails, edges and haze split a few pulses over any surface, a generated roof included."""
    _follow_an_echo(patch, log_uniform(patch.rng, 5e-4, 0.05))


def keep_last_returns(patch: Patch) -> None:
    """Some files hold only these, and an old scanner calls many a lone echo its second."""
    patch.keep(patch.returns[:, 0] >= patch.returns[:, 1])
    _follow_an_echo(patch, patch.rng.uniform(0, 0.6))


def _follow_an_echo(patch: Patch, share: float) -> None:
    lone = patch.returns[:, 1] == 1
    patch.returns[lone & (patch.rng.random(len(lone)) < share)] = 2


def thin_at_random(patch: Patch) -> None:
    """This leaves clumps and gaps, as water does, so they alone are no sign of it."""
    patch.keep(patch.rng.random(len(patch.xyz)) < patch.rng.uniform(0.2, 0.7))


def clip_outline(patch: Patch) -> None:
    """A small file, whose edges are near. The void beyond an edge is no sign of water."""
    rng = patch.rng
    along, across = patch.axes(patch.spot(0.2), rng.choice([0, rng.uniform(0, np.pi)]))
    half = patch.frame.core * rng.uniform(0.15, 0.4, 2)
    inside = ((np.abs(along) < half[0]) & (np.abs(across) < half[1])).take(patch.cells(patch.xyz))
    if patch.has(lb.GROUND)[inside].sum() > LEAST_GROUND:
        patch.keep(inside)


def add_holes(patch: Patch) -> None:
    """Gaps with no water in them: between strips, or where a file was clipped."""
    rng = patch.rng
    if rng.random() < 0.5:
        _, across = patch.axes(patch.spot(), rng.uniform(0, np.pi))
        hole = np.abs(across) < log_uniform(rng, 1, 12)
    else:
        hole = patch.noise(log_uniform(rng, 8, 40)) > rng.uniform(0.8, 1.5)
    patch.keep(~hole.take(patch.cells(patch.xyz)))
