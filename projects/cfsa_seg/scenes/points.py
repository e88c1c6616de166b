"""Points as the network takes them, from arrays or files."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..io import Cloud, CloudFile

CHUNK = 1_000_000


class Points(NamedTuple):
    xyz: np.ndarray  # (N, 3) metres
    features: np.ndarray  # (N, F)
    labels: np.ndarray | None = None  # (N,) class indices; any other value is unlabelled


def in_chunks(points: Points) -> Iterator[Points]:
    for start in range(0, len(points.xyz), CHUNK):
        xyz, features, labels = (a if a is None else a[start : start + CHUNK] for a in points)
        yield Points(xyz, features, labels)  # type: ignore[arg-type]


def require_fields(name: object, present: Sequence[str], needed: Sequence[str]) -> None:
    if missing := [field for field in needed if field not in present]:
        raise InputError(f'{name}: has no {", ".join(missing)}, which the model needs')


def points_of(
    file: CloudFile,
    fields: Sequence[str],
    to_indices: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Iterator[Points]:
    """A file's chunks, with labels if `to_indices` says how to number its class codes."""
    require_fields(file.path, file.all_fields, fields)
    for cloud in file.chunks(CHUNK, fields):
        points = points_in(cloud, fields)
        if to_indices is not None and cloud.labels is not None:
            points = points._replace(labels=to_indices(cloud.truth(zero_is_class=True)))
        yield points


def points_in(cloud: Cloud, fields: Sequence[str]) -> Points:
    """A point that is not usable keeps its row, as NaN, which every later step passes over."""
    xyz, features = cloud.xyz, np.empty((len(cloud.xyz), len(fields)), np.float32)
    for column, field in enumerate(fields):
        features[:, column] = cloud.fields[field]
    usable = cloud.usable
    if not usable.all():
        xyz = np.where(usable[:, None], xyz, np.nan)
        features[~usable] = np.nan
    return Points(xyz, features)
