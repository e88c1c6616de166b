"""What a labelled file has to learn from."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from ..classes import count_classes
from ..errors import InputError
from ..fields import FieldSet, Observer
from ..io import CHUNK, FIELDS, CloudFile
from ..ops import knn

_PROBES = 64
_K = 16
_FARTHEST = 1e9  # Metres. Beyond it, a coordinate is a mark for no data.
_GRIDS = np.array([1, 1.5, 2, 2.5, 3, 4, 5, 6, 8])[None] * np.array([0.01, 0.1, 1])[:, None]


class Profile(NamedTuple):
    codes: Counter[int]  # The points of each code, and the UNLABELLED ones.
    fields: list[str]  # Those that are not blank.
    spacing: float  # Between points on a surface, in metres; NaN for too few points.
    asprs_codes: bool
    deciles: dict[str, list[float]]  # Of the fields that are not standard.


def profile(file: CloudFile, fields: Sequence[str] | None, zero_is_class: bool) -> Profile:
    """Looks at the file's standard fields, unless `fields` names others."""
    if not file.has_labels:
        raise InputError(f'{file.path}: has no class labels')
    fields = file.fields if fields is None else fields
    observer = Observer(fields, sampled=[name for name in fields if name not in FIELDS])
    codes, probes = Counter[int](), None
    nearest = torch.full((_PROBES, _K), torch.inf, dtype=torch.float64)
    for cloud in file.chunks(CHUNK, fields):
        codes.update(count_classes(cloud.truth(zero_is_class), file.path))
        usable = cloud.usable & (np.abs(cloud.xyz) < _FARTHEST).all(axis=1)
        if fields:
            observer.observe(np.stack([cloud.fields[name][usable] for name in fields], axis=1))
        xyz = cloud.xyz[usable]
        if len(xyz) < _K:
            continue
        if probes is None:
            probes = xyz[np.random.default_rng(0).integers(len(xyz), size=_PROBES)]
        # Merged over all chunks, since each may hold only a share of any place's points.
        support, query = (torch.from_numpy(p - probes[0]).float() for p in (xyz, probes))
        nearest = torch.cat([nearest, knn(support, query, _K)[1]], 1).sort(1).values[:, :_K]
    # A disc out to the K-th neighbour holds K points: pi r^2 = K spacing^2.
    spacing = np.nan if probes is None else float(nearest[:, -1].median()) * np.sqrt(np.pi / _K)
    statistics = observer.statistics()
    blank = FieldSet(fields).blank(statistics)
    present = [name for name in fields if name not in blank]
    return Profile(codes, present, spacing, file.asprs_codes, statistics.deciles)


def fitting_scaling(profiles: list[Profile]) -> dict[str, list[float]]:
    """For each field that is not standard: the files' median, and the range of their middle 80%."""
    scaling = {}
    for name in sorted({name for found in profiles for name in found.deciles}):
        lows, medians, highs = zip(*(p.deciles[name] for p in profiles if name in p.deciles))
        scaling[name] = [float(np.median(medians)), max(highs) - min(lows) or 1.0]
    return scaling


def fitting_grid(profiles: list[Profile]) -> float:
    """A round size a little above the usual spacing, and at least 4 cm: a finer grid gains little
    detail and shrinks what a crop sees."""
    spacings = [found.spacing for found in profiles if np.isfinite(found.spacing)]
    wanted = max(1.2 * np.median(spacings or [0]), 0.04)
    return round(float(_GRIDS.flat[np.abs(np.log(_GRIDS / wanted)).argmin()]), 3)
