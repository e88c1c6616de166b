"""Where to start following a wire."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from ..compiling import kernel
from .catenary import Frame
from .clusters import thinned, voxel_keys
from .tracks import Candidates, Prior, Track

_LONGEST_ROW = 50.0
_TOLERANCE = 0.22
_STEEPEST = 1.5
_SEEDS_AT_ONCE = 2000
# Half the second derivative, sideways and up: from a taut main line to a slack street wire.
_USUAL_BEND = np.array([0, 6e-4])
_BEND_DOUBT = np.array([1.2e-4, 2e-3])
_SPOT = 0.3
_SPOT_STRETCH = 4.0  # A spot must hold points from several stretches this long.
_AHEAD = 60.0
_SPAN_WIDTH = 45.0  # The farthest that two wires of one span are apart.


def rows(
    xyz: np.ndarray, indices: np.ndarray, neighbours: int, spacing: float, least: int
) -> Iterator[np.ndarray]:
    """Yield the indices of `least` or more points in a row, the fullest first.

    They are sought among the `neighbours` of each point, once thinned to `spacing`.
    """
    indices = indices[thinned(xyz[indices], spacing)]
    if len(indices) < least:
        return
    xyz = xyz[indices]
    tree = KDTree(xyz, balanced_tree=False)
    found, in_row = [], []
    for start in range(0, len(xyz), _SEEDS_AT_ONCE):
        centres = xyz[start : start + _SEEDS_AT_ONCE]
        distance, near = tree.query(centres, neighbours, distance_upper_bound=_LONGEST_ROW)
        exists = np.isfinite(distance)
        near = np.where(exists, near, near[:, :1])
        members = _best_row(xyz.take(near, axis=0) - centres[:, None], exists)
        enough = members.sum(axis=1) >= least
        found.append(near[enough])
        in_row.append(members[enough])
    near, members = np.concatenate(found), np.concatenate(in_row)
    for seed in np.argsort(-members.sum(axis=1), kind='stable'):
        yield indices[near[seed, members[seed]]]


@kernel
def _best_row(offsets: np.ndarray, exists: np.ndarray) -> np.ndarray:
    """Try the line to each neighbour (N, K, 3). Return which neighbours lie on the best one."""
    members = np.zeros(exists.shape, np.bool_)
    count = exists.shape[1]
    on_line = np.empty(count, np.bool_)
    for seed in range(len(offsets)):
        most = 0
        for aim in range(count):
            x, y, z = offsets[seed, aim, 0], offsets[seed, aim, 1], offsets[seed, aim, 2]
            if z * z >= _STEEPEST**2 * (x * x + y * y):
                continue
            scale, found = 1 / (x * x + y * y + z * z), 0
            for k in range(count):
                u, v, w = offsets[seed, k, 0], offsets[seed, k, 1], offsets[seed, k, 2]
                aside = u * u + v * v + w * w - (u * x + v * y + w * z) ** 2 * scale
                on_line[k] = (aside < _TOLERANCE**2) & exists[seed, k]
                found += on_line[k]
            if found > most:
                most = found
                for k in range(count):
                    members[seed, k] = on_line[k]
    return members


def track_from_row(points: Candidates, row: np.ndarray) -> Track:
    xyz = points.xyz[row]
    centre = xyz.mean(axis=0)
    direction = np.linalg.svd(xyz - centre, full_matrices=False)[2][0]
    run = np.hypot(*direction[:2]) + 1e-12
    prior = Prior.of(direction[2] / run, 0.1, _USUAL_BEND, _BEND_DOUBT)
    return Track(points, Frame(centre, direction[:2] / run), prior, row)


def beside(points: Candidates, guide: Track) -> np.ndarray:
    """The free points that could be of another wire in a guide's span, the likeliest first.

    Seen along the guide, such a wire's points fall in one spot.
    """
    indices, local = _free_near(points, guide, guide.length / 2 + _SPAN_WIDTH)
    s = local[:, 0]
    offsets = (local - guide.frame.to_local(guide.at(s)))[:, 1:]
    is_near = (s > guide.s[0]) & (s < guide.s[-1]) & (np.hypot(*offsets.T) < _SPAN_WIDTH)
    indices, s, offsets = indices[is_near], s[is_near], offsets[is_near]
    spot = np.unique(voxel_keys(offsets, _SPOT), return_inverse=True)[1]
    once_a_stretch = thinned(np.column_stack([spot, s // _SPOT_STRETCH]), 1)
    stretches = np.bincount(spot[once_a_stretch])[spot]
    is_likely = (stretches >= max(4, 0.2 * guide.length / _SPOT_STRETCH)) | (
        points.labelled & points.airy
    )[indices]
    order = np.lexsort([np.abs(s - np.median(guide.s)), -stretches])
    return indices[order[is_likely[order]]]


def ahead(points: Candidates, guide: Track) -> np.ndarray:
    """The free points in a guide's upright plane, just beyond its ends, where it may go on."""
    indices, local = _free_near(points, guide, guide.length / 2 + _AHEAD)
    s = local[:, 0]
    ends = guide.frame.to_local(guide.at(guide.s[[0, -1]]))
    left = np.polyval(np.polyfit(ends[:, 0], ends[:, 1], 1), s)  # Of its chord.
    beyond = np.maximum(guide.s[0] - s, s - guide.s[-1])
    return indices[(beyond > 0) & (np.abs(local[:, 1] - left) < _SPOT + 0.01 * beyond)]


def _free_near(points: Candidates, guide: Track, radius: float) -> tuple[np.ndarray, np.ndarray]:
    indices = points.columns.near(guide.middle[None], radius)
    indices = indices[points.free[indices]]
    return indices, guide.frame.to_local(points.xyz[indices])


def track_beside(points: Candidates, index: int, guide: Track) -> Track:
    """A track from one point, which is expected to hang much as the guide does."""
    origin = points.xyz[index]
    s = guide.frame.to_local(origin)[0]
    step = np.diff(guide.at(s + np.array([-0.5, 0.5])), axis=0)[0]
    run = np.hypot(*step[:2])
    sag = abs(guide.bend[1])
    # A shield wire sags about a fifth less, which also changes its slope towards the ends.
    slope_doubt = 0.008 + 0.3 * sag * abs(s - np.median(guide.s))
    bend_doubt = np.array([0.05, 0.15]) * sag + guide.bend_error
    prior = Prior.of(step[2] / run, slope_doubt, 0.92 * guide.bend, bend_doubt)
    return Track(points, Frame(origin, step[:2] / run), prior, np.array([index]))
