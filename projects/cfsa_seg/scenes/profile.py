"""What a labelled file has to learn from."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import torch

from ..errors import InputError
from ..io import CloudFile
from ..ops import knn
from .fields import FieldScaler
from .points import points_of

_PROBES = 64
_K = 16
_GRIDS = np.array([1, 1.5, 2, 2.5, 3, 4, 5, 6, 8])[None] * np.array([0.01, 0.1, 1])[:, None]


class Profile(NamedTuple):
    codes: Counter
    fields: list[str]  # Those that are not blank.
    spacing: float  # Between points on a surface, in metres; NaN for too few points.


def profile(file: CloudFile) -> Profile:
    if not file.has_labels:
        raise InputError(f'{file.path}: has no class labels')
    codes: Counter = Counter()
    scaler, probes = FieldScaler(file.fields), None
    nearest = torch.full((_PROBES, _K), torch.inf, dtype=torch.float64)
    for xyz, features, labels in points_of(file, file.fields, lambda codes: codes):
        scaler.observe(features)
        codes.update(
            dict(zip(*(a.tolist() for a in np.unique(np.asarray(labels), return_counts=True))))
        )
        xyz = xyz[(np.abs(xyz) < 1e9).all(1)]
        if len(xyz) < _K:
            continue
        if probes is None:
            probes = xyz[np.random.default_rng(0).integers(len(xyz), size=_PROBES)]
        # Merged over all chunks, since each may hold only a share of any place's points.
        support, query = (torch.from_numpy(p - probes[0]).float() for p in (xyz, probes))
        nearest = torch.cat([nearest, knn(support, query, _K)[1]], 1).sort(1).values[:, :_K]
    del codes[-1]  # An empty cell of a table.
    spacing = np.nan if probes is None else float(nearest[:, -1].median()) * np.sqrt(np.pi / _K)
    return Profile(
        codes, [name for name in file.fields if name not in scaler.blank_fields], spacing
    )


def fitting_grid(profiles: list[Profile]) -> float:
    """A round size a little above the usual spacing, and at least 4 cm: a finer grid gains little
    detail and shrinks what a crop sees."""
    spacings = [spacing for _, _, spacing in profiles if np.isfinite(spacing)]
    wanted = max(1.2 * np.median(spacings or [0]), 0.04)
    return round(float(_GRIDS.flat[np.abs(np.log(_GRIDS / wanted)).argmin()]), 3)
