"""Scenes that are read in chunks, because they may not fit in memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..classes import class_indices
from ..errors import InputError
from ..fields import FieldSet
from ..io import CHUNK, Cloud, ReadOptions, open_cloud

_MASK_TYPE = np.dtype(np.int64)


@dataclass(frozen=True)
class Source:
    """A cloud file and how to read it. Its `repr` says all that decides its points and labels."""

    path: Path
    options: ReadOptions
    mapping: dict[int, int]  # From the file's codes to labels.
    unlabelled: int  # The label of every other code.
    labelled: bool
    mask: Path | None = None  # The codes as int64, in mmdet3d's layout, if the file has none.

    @property
    def paths(self) -> list[Path | None]:
        """Every file that it reads."""
        return [self.path, self.mask or open_cloud(self.path, self.options).sidecar]

    def chunks(self, fields: FieldSet, with_labels: bool = False) -> Iterator[Cloud]:
        """With `with_labels`, their `labels` are class indices, not codes."""
        chunks = fields.chunks_of(open_cloud(self.path, self.options))
        if not with_labels:
            return chunks
        if not self.labelled:
            raise InputError(f'{self.path}: has no class labels')
        if self.mask is not None:
            return (replace(chunk, labels=labels) for chunk, labels in zip(chunks, self.labels()))
        zero_is_class = 0 in self.mapping
        return (replace(chunk, labels=self.indices(chunk.truth(zero_is_class))) for chunk in chunks)

    def labels(self) -> Iterator[np.ndarray]:
        return map(self.indices, self.codes())

    def codes(self) -> Iterator[np.ndarray]:
        """Each chunk's true codes, with UNLABELLED for the points that do not count."""
        file = open_cloud(self.path, self.options)
        if self.mask is None:
            yield from file.label_chunks(CHUNK, zero_is_class=0 in self.mapping)
            return
        if self.mask.stat().st_size != _MASK_TYPE.itemsize * (file.count or 0):
            raise InputError(
                f'{self.mask}: does not have one label for each of {file.count:,} points'
            )
        with self.mask.open('rb') as mask:
            for cloud in file.chunks(CHUNK, fields=()):
                cloud.labels = np.fromfile(mask, _MASK_TYPE, len(cloud.xyz))
                yield cloud.truth()

    def indices(self, codes: np.ndarray) -> np.ndarray:
        return class_indices(codes, self.mapping, self.unlabelled)
