"""The real clouds that are scored, and PDAL's ground filter on them. Slow steps are cached."""

import hashlib
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cfsa_seg import asprs
from cfsa_seg.airborne import labels as lb
from cfsa_seg.airborne.prepare import RETURNS
from cfsa_seg.airborne.scoring import Truth
from cfsa_seg.airborne.sources import Source
from cfsa_seg.airborne.surface import density_of, height_over
from cfsa_seg.airborne.trials import Trial
from cfsa_seg.files import atomic_path
from cfsa_seg.io import Cloud, open_cloud, write_las

THINNED = 0.25  # Points a square metre.


@dataclass
class Sample:
    cloud: Cloud
    truth: Truth

    def part(self, rows: np.ndarray) -> 'Sample':
        truth = Truth(self.truth.source, self.truth.codes[rows], self.truth.height[rows])
        return Sample(self.cloud.rows(rows), truth)

    def wrongly_labelled(self) -> np.ndarray:
        parts = [part.holds(self.cloud.xyz, self.truth.codes) for part in self.truth.source.wrong]
        return np.any([np.zeros(len(self.cloud.xyz), bool), *parts], axis=0)

    def thinned(self) -> 'Sample':
        chance = np.random.default_rng(0).random(len(self.cloud.xyz))
        return self.part(chance < THINNED / density_of(self.cloud.xyz))

    def window(self, points: int) -> 'Sample':
        """A square of so many points, around a rare class if the file has one."""
        xy, labels = self.cloud.xyz[:, :2], self.truth.labels
        sought = (lb.TOWER, lb.BRIDGE, lb.WATER, lb.BUILDING, lb.GROUND)
        rare = next(xy[labels == label] for label in sought if (labels == label).any())
        middle = np.median(xy[labels == lb.GROUND], axis=0)
        centre = rare[np.argmin(np.abs(rare - middle).sum(axis=1))]
        nearest = np.argsort(np.abs(xy - centre).max(axis=1), kind='stable')
        return self.part(np.sort(nearest[:points]))


def read(path: Path) -> Cloud:
    """A file's usable points, with returns only if some pulse had several."""
    cloud = open_cloud(path).read(RETURNS)
    if cloud.fields['number_of_returns'].max() <= 1:
        cloud.fields = {}
    return cloud.rows(cloud.usable)


def load(data: Path, source: Source, work: Path) -> Sample:
    cloud = read(data / f'{source.path}.laz')
    ground = cloud.xyz[cloud.labels == asprs.GROUND]
    height = cached(work, 'height', [ground, cloud.xyz], lambda: height_over(ground, cloud.xyz))
    return Sample(cloud, Truth(source, cloud.labels, height))


def named_trials(data: Path) -> Iterator[tuple[str, Trial]]:
    """Files on which earlier models failed. `cases` is not published, so it may be absent."""
    for name, judged in {
        'cases/field_low_noise.laz': (lb.LOW_NOISE, lb.GROUND),
        'cases/field_cliff.laz': (lb.GROUND,),
        'cases/flat_roof_100m.laz': (lb.BUILDING, lb.GROUND),
        'formats/sample_c.las': (lb.BUILDING,),
    }.items():
        if name.startswith('cases') and not (data / 'cases').exists():
            continue
        cloud = read(data / name)
        cloud.labels = lb.classes_of(cloud.labels)
        yield name, Trial(cloud, judged)
    # This level downtown has no classes. What is 15 m over its streets is taken for building.
    name = 'formats/TO_core_last_zoom.laz'
    cloud = read(data / name)
    high = cloud.xyz[:, 2] > np.quantile(cloud.xyz[:, 2], 0.1) + 15
    cloud.labels = np.where(high, lb.BUILDING, lb.UNLABELLED)
    yield name, Trial(cloud, (lb.BUILDING,))


def smrf(cloud: Cloud, work: Path, pdal: str) -> np.ndarray:
    """The codes that PDAL's `filters.smrf` gives at its defaults, from the model's own inputs."""
    returns = {name: cloud.fields.get(name, np.ones(len(cloud.xyz))) for name in RETURNS}

    def run() -> np.ndarray:
        with tempfile.TemporaryDirectory() as folder:
            raw, filtered = Path(folder, 'raw.las'), Path(folder, 'filtered.las')
            write_las(raw, Cloud(cloud.xyz, returns, None))
            command = [pdal, 'translate', raw, filtered, 'smrf', '--writers.las.forward=all']
            subprocess.run(command, check=True)
            result = open_cloud(filtered).read()
        np.testing.assert_allclose(result.xyz, cloud.xyz, rtol=0, atol=0.01)  # The same order.
        return result.labels.astype(np.uint8)

    return cached(work, 'smrf', [cloud.xyz, *returns.values()], run)


def cached(work: Path, kind: str, inputs: list, compute: Callable[[], np.ndarray]) -> np.ndarray:
    digest = hashlib.sha256(b''.join(array.tobytes() for array in inputs)).hexdigest()
    path = work / f'{kind}-{digest[:24]}.npy'
    if not path.exists():
        result = compute()
        with atomic_path(path) as draft:
            np.save(draft, result)
    return np.load(path)
