"""Refusing clouds that an airborne model would label confidently and wrongly.

The checks look for proof of something else, not for the look of a landscape, so a cliff, a narrow
strip or a cloud too small to tell passes.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import torch

from ..errors import UnnamedFault
from ..io import Cloud
from ..ops import knn

_SAMPLE = 10_000  # Between about this many points and twice as many are kept.
_FEWEST_POINTS = 500
_SMALLEST_WIDTH = 15  # Metres. In less, one wall or one tree can be the whole cloud.
_SHORTEST_STREET, _NARROWEST_STREET = 50, 6  # Metres.
_BULK = (2, 98)  # The percentiles that leave strays out.

_PATCH_POINTS = 12
_PATCHES = 2000
_FARTHEST = 1e9  # Metres. The search cannot square the distance of a wild coordinate.
_FLATNESS = 0.12  # A flat patch is at most this thick, for its width.


def checking_airborne(chunks: Iterable[Cloud]) -> Iterator[Cloud]:
    """Pass the chunks on, and refuse them after the last if they are not airborne."""
    random = np.random.default_rng(0)  # A stride would pick the same few beams of a scanner.
    sample, share, seen = np.empty((0, 3)), 1.0, 0
    for chunk in chunks:
        rows = np.flatnonzero(chunk.usable)
        seen += len(rows)
        while seen * share > 2 * _SAMPLE:
            sample, share = sample[random.random(len(sample)) < 0.5], share / 2
        drawn = random.choice(rows, random.binomial(len(rows), share), replace=False)
        sample = np.concatenate([sample, chunk.xyz[np.sort(drawn)]])
        yield chunk
    if cause := why_not_airborne(sample):
        raise UnnamedFault(f'{cause}; or pass --assume-airborne to label it as it is')


def why_not_airborne(xyz: np.ndarray) -> str | None:
    """The cause and its cure, given an even sample of a cloud's finite points."""
    if len(xyz) < _FEWEST_POINTS:
        return None
    xyz = xyz - np.median(xyz, axis=0)
    if np.sort(_spread(xyz))[1] < _SMALLEST_WIDTH:
        return None
    normals = np.abs(_normals_of_flat_patches(xyz))
    depths = np.array([_depth(xyz, axis) for axis in range(3)])
    axis = int(depths[:2].argmin())
    if _faces(axis, xyz, normals) or _is_a_forest_on_its_side(axis, depths, _spread(xyz)):
        name, columns = ('X', 'z,y,x') if axis == 0 else ('Y', 'x,z,y')
        return (
            f'its {name} axis seems to point up, and the model needs Z up: rotate it, '
            f'or for a table name the axes with --columns {columns}'
        )
    # A narrow strip can look like one wall, and thins out wherever a tree ends.
    length, width = _length_and_width(xyz)
    is_a_street = length > _SHORTEST_STREET and _has_many_walls(normals)
    if width > _NARROWEST_STREET and (is_a_street or _thins_out_from_a_scanner(xyz)):
        return (
            'seems scanned from a vehicle or a tripod, and the model knows only airborne surveys: '
            'give --model one that was trained on such scans'
        )
    return None


def _spread(values: np.ndarray) -> np.ndarray:
    return np.ptp(np.percentile(values, _BULK, axis=0), axis=0)


def _patches(points: np.ndarray) -> np.ndarray:
    """The rows of the points nearest to each of an even choice of them."""
    support = torch.from_numpy(points.clip(-_FARTHEST, _FARTHEST)).float()
    return knn(support, support[:: 1 + len(points) // _PATCHES], _PATCH_POINTS)[0].numpy()


def _normals_of_flat_patches(xyz: np.ndarray) -> np.ndarray:
    """(patches, 3), with zeros for a patch that is not flat."""
    patches = xyz[_patches(xyz)]
    patches -= patches.mean(axis=1, keepdims=True)
    _, sizes, axes = np.linalg.svd(patches, full_matrices=False)
    is_flat = sizes[:, 2] < _FLATNESS * sizes[:, 1]
    return axes[:, 2] * is_flat[:, None]


def _faces(axis: int, xyz: np.ndarray, normals: np.ndarray) -> bool:
    """Whether its flat patches face along this axis, with too few left to be any ground."""
    facing_axis = np.mean(normals[:, axis] > np.cos(np.radians(25)))
    facing_up = np.mean(normals[:, 2] > np.cos(np.radians(60)))
    is_a_profile = _spread(xyz[:, axis]) < 1  # A thin slice is flat, whatever it cuts through.
    return bool(facing_axis > max(0.1, 3 * facing_up) and not is_a_profile)


def _is_a_forest_on_its_side(axis: int, depths: np.ndarray, spreads: np.ndarray) -> bool:
    """It has few flat patches, but it is a layer across `axis`, and too deep in z for trees."""
    tall_trees, tallest_trees = 30, 70  # Metres.
    if depths[2] < 1.5 * depths[axis]:
        return False
    # A narrow strip of upright trees fills its box along every axis. A layer does not.
    fills = depths > 0.65 * spreads
    is_a_layer = fills[2] and fills[1 - axis] and not fills[axis]
    return bool(depths[2] > (tall_trees if is_a_layer else tallest_trees))


def _depth(xyz: np.ndarray, axis: int) -> float:
    """The usual extent along an axis of the points that lie together on the other two."""
    columns = _patches(xyz * (np.arange(3) != axis))
    return float(np.median(np.ptp(xyz[columns, axis], axis=1)))


def _thins_out_from_a_scanner(xyz: np.ndarray) -> bool:
    """From one place on the ground, the density falls with the range. From the air it is even."""
    cell_metres, farthest_half = 2, 30
    ranges = np.hypot(xyz[:, 0], xyz[:, 1])
    limits = np.percentile(ranges, [50, 85])
    cells = np.floor(xyz[:, :2] / cell_metres)
    rings = np.digitize(ranges, limits)
    near, middle, far = (
        np.sum(rings == ring) / max(len(np.unique(cells[rings == ring], axis=0)), 1)
        for ring in range(3)
    )
    reaches_far = np.percentile(ranges, _BULK[1]) > 3 * limits[0]  # An even square gives 1.6.
    return limits[0] < farthest_half and reaches_far and near > 2 * middle and middle > 2 * far


def _has_many_walls(normals: np.ndarray) -> bool:
    """A vehicle sees about as much of the walls as of the ground. An aircraft sees little."""
    is_flat = normals.any(axis=1)
    walls = np.mean(is_flat & (normals[:, 2] < np.sin(np.radians(8))))
    floors = np.mean(normals[:, 2] > np.cos(np.radians(25)))
    return bool(walls > 0.25 and floors > 0.1)


def _length_and_width(xyz: np.ndarray) -> np.ndarray:
    plan = xyz[:, :2] - xyz[:, :2].mean(axis=0)
    _, _, main_axes = np.linalg.svd(plan, full_matrices=False)
    return _spread(plan @ main_axes.T)
