"""The benchmarks' inputs. docs/sample-data.md says which public files the data folder holds."""

from pathlib import Path

import numpy as np

from cfsa_seg.fields import FieldSet
from cfsa_seg.io import Cloud, open_cloud
from cfsa_seg.scenes import Subsampled, in_chunks
from cfsa_seg.synthetic import room

VEHICLE_SCAN = 'semantickitti/sequences/08/velodyne/000000.bin'
AIRBORNE_TILE = 'ign/train/village_coclico_ref.laz'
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
