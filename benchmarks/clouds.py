"""The benchmarks' inputs. docs/sample-data.md says which public files the data folder holds."""

from pathlib import Path

import laspy
import numpy as np

from cfsa_seg.fields import FieldSet
from cfsa_seg.io import Cloud, open_cloud
from cfsa_seg.scenes import Subsampled, in_chunks
from cfsa_seg.synthetic import room

VEHICLE_SCAN = 'semantickitti/sequences/08/velodyne/000000.bin'
AIRBORNE_TILE = 'ign/train/village_coclico_ref.laz'
BRIDGE = 'ign/train/pont.laz'
FOREST = 'world/train/france_pilat_2.laz'
SPARSE = 'ign/train/decimated_0292_6833.laz'
DENSE = 'ign/train/crop_1.laz'
_LAYER_SHIFT = 0.1  # Metres, at most.
GRIDS = {'vehicle': 0.06, 'airborne': 0.25, 'generated room': 0.04}


def whole(data: Path, kind: str) -> np.ndarray:
    files = {'vehicle': VEHICLE_SCAN, 'airborne': AIRBORNE_TILE}
    xyz = open_cloud(data / files[kind]).read().xyz if kind in files else room(0, 400_000).xyz
    return (xyz - np.median(xyz, 0)).astype(np.float32)


def crop(xyz: np.ndarray, grid: float, size: int = 40960) -> np.ndarray:
    """(size, 6) with random colours, shuffled: the peer samples by taking the first rows."""
    scene = Subsampled(in_chunks(Cloud(xyz, {}, None)), grid, FieldSet()).scene
    island = np.argmax([scene.counts[part].sum() for part in scene.islands])
    random = np.random.default_rng(0)
    points = random.permutation(scene.crop(island, np.zeros((2, 3)), size).values)
    return np.c_[points, random.random(points.shape, np.float32)]


def repeated(xyz: np.ndarray, count: int) -> np.ndarray:
    """Copies side by side on a square, cut off at `count` points."""
    copies = -(-count // len(xyz))
    side = int(np.ceil(np.sqrt(copies)))
    steps = np.array([[i // side, i % side, 0] for i in range(copies)], xyz.dtype) * np.ptp(xyz, 0)
    return (xyz + steps[:, None]).reshape(-1, 3)[:count]


def write_survey(
    source: Path, path: Path, count: int, shuffled: bool = False, layers: int = 1
) -> None:
    """A tile, repeated on a square. If `shuffled`, each million points span the whole area.

    Each place gets `layers` copies, a few centimetres apart.
    """
    tile, random = laspy.read(source), np.random.default_rng(0)
    for name in ('return_number', 'number_of_returns'):  # SMRF refuses a file with some zeros.
        tile[name] = np.maximum(tile[name], 1)
    side = int(np.ceil(np.sqrt(count / len(tile) / layers)))
    order = random.permutation(count) if shuffled else np.arange(count)
    shifts = random.uniform(0, _LAYER_SHIFT / tile.header.scales[0], (2, layers)) * (layers > 1)
    with laspy.open(path, 'w', header=tile.header) as writer:
        for start in range(0, count, 10**6):
            copy, rows = np.divmod(order[start : start + 10**6], len(tile))
            place, layer = np.divmod(copy, layers)
            points = laspy.PackedPointRecord(tile.points.array.take(rows), tile.point_format)
            points.X += (place // side * np.ptp(tile.X) + shifts[0, layer]).astype('i4')
            points.Y += (place % side * np.ptp(tile.Y) + shifts[1, layer]).astype('i4')
            writer.write_points(points)
