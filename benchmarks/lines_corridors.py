"""The generated corridors that `lines` is scored on, and their labels."""

import pickle
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cfsa_seg.io import Cloud, write_las
from cfsa_seg.synthetic import corridor_with_truth
from cfsa_seg.synthetic.truth import Truth

WIDTH = 80
PULSES = 400_000  # Dense corridors are shorter, to keep near this,
LENGTHS = (200, 800)  # but within these.


@dataclass
class Corridor:
    seed: int
    density: float
    size: tuple[float, float]
    cloud: Cloud
    truth: Truth
    owners: np.ndarray  # See `Truth.owners`.
    path: Path  # The cloud, with its true labels.


def make_corridor(seed: int, work: Path) -> Corridor:
    """1 to 100 pulses a square metre, and wind in a third. `work` keeps it for the next run."""
    kept = work / f'{seed}.pickle'
    if kept.exists():
        return pickle.loads(kept.read_bytes())
    rng = np.random.default_rng([seed, 1])
    density = float(10 ** rng.triangular(0, 1.15, 2))
    size = (float(np.clip(PULSES / density / WIDTH, *LENGTHS)), WIDTH)
    swing = rng.uniform(-25, 25) if rng.random() < 1 / 3 else 0
    cloud, truth = corridor_with_truth(seed, size, density, swing=swing)
    path = work / f'{seed}.laz'
    write_las(path, cloud)
    corridor = Corridor(
        seed, density, size, replace(cloud, fields={}), truth, truth.owners(cloud), path
    )
    kept.write_bytes(pickle.dumps(corridor))
    return corridor
