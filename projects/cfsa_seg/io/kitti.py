"""KITTI's .bin scans, with SemanticKITTI's .label files."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..errors import InputError
from .binary_rows import BinaryRows, pick_columns
from .cloud import Columns, ReadOptions
from .cloud_file import CloudFile
from .columns import roles_from_option
from .labelling import Labelling, as_codes
from .names import sidecar_places
from .sidecars import KITTI_CLASS_MASK, kitti_labels

_COLUMNS = 'x,y,z,intensity'


class KittiFile(CloudFile):
    _max_code = KITTI_CLASS_MASK
    _holds_extra_columns = False

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._roles = roles_from_option(options.columns or _COLUMNS)
        dtype = np.dtype([('', '<f4')] * len(self._roles))
        self.count, spare = divmod(path.stat().st_size, dtype.itemsize)
        self._rows = BinaryRows(path, 0, dtype, self.count)
        if spare or (options.columns is None and not self._has_intensities()):
            raise InputError(
                f'is not rows of float32 {options.columns or _COLUMNS}; '
                'it is truncated or misnamed, or needs --columns'
            )
        if 'label' not in self._roles:
            self.sidecar = next((place for place in sidecar_places(path) if place.is_file()), None)
        if self.sidecar and (labels := kitti_labels(self.sidecar).count) != self.count:
            name = self.sidecar.name
            raise InputError(f'has {self.count:,} points, but {name} has {labels:,} labels')
        super().__init__(path, options, self._roles, dtype.itemsize)

    def _has_intensities(self) -> bool:
        """The file has no header: read at the wrong width, coordinates land in this column."""
        values = next(self._rows.blocks(1000))['f3']
        with np.errstate(invalid='ignore'):
            values = values[~np.isnan(values)]
        is_fraction = ((values >= 0) & (values <= 1)).all()
        return bool(is_fraction or (values == values.clip(0, 0xFFFF).round()).all())

    def _read(self, size: int, roles: Sequence[str]) -> Iterator[Columns]:
        blocks = self._rows.read(size, self._roles, roles)
        if self.sidecar is None:
            return blocks
        labels = ({'label': raw & KITTI_CLASS_MASK} for raw in self._raw_labels(size))
        return (block | label for block, label in zip(blocks, labels))

    def _raw_labels(self, size: int) -> Iterator[np.ndarray]:
        if self.sidecar:
            yield from kitti_labels(self.sidecar).blocks(size)
            return
        for rows in self._rows.blocks(size):
            own = pick_columns(rows, self._roles, ['label'])
            yield as_codes(own['label']).clip(0) if own else np.zeros(len(rows), np.uint32)

    def _write(self, out: BinaryIO, suffix: str, labelling: Labelling) -> None:
        for existing in self._raw_labels(self._rows_at_once):
            labelling.take(len(existing)).store_codes(existing)
            out.write(existing.astype('<u4').data)
