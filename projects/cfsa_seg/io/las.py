"""LAS, LAZ and COPC."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from ..errors import InputError
from ..files import atomic_path
from .cloud import Cloud, CloudFile, Columns, ReadOptions, naming
from .labelling import Labelling
from .las_copy import write_copy
from .las_layout import Layout
from .las_points import check_compressible, check_count, read_points, threads_are_safe
from .units import Conversion

if TYPE_CHECKING:
    from .crs import Reference

_CRS_RECORDS = (2112, 34735, 34736)  # WKT, GeoTIFF keys, GeoTIFF doubles.


class LasFile(CloudFile):
    asprs_codes = True

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._layout = layout = Layout(path)
        check_count(layout)
        roles = [*(layout.point_dtype.names or ()), 'return_number', 'number_of_returns']
        super().__init__(path, options, roles)
        self.count = layout.count
        self._max_code = layout.class_mask
        self._crs_records = [layout.payload((b'LASF_Projection', n)) for n in _CRS_RECORDS]
        if reference := self._reference():
            self.crs = reference.name

    def _reference(self) -> 'Reference | None':
        if not any(self._crs_records):
            return None
        from .crs import parse_reference

        return parse_reference(*self._crs_records)

    def _conversion(self, sample: np.ndarray) -> Conversion:
        if reference := self._reference():
            return reference.conversion(sample, self.options.units)
        return super()._conversion(sample)

    @property
    def output_name(self) -> str:
        return re.sub(r'(?i)\.copc(?=\.laz$)', '', self.path.name)

    @property
    def output_suffixes(self) -> tuple[str, ...]:
        return ('.las', '.laz')

    def check_output(self, path: Path, codes: Sequence[int], confidence: bool = False) -> None:
        super().check_output(path, codes, confidence)
        if path.suffix.lower() == '.laz':
            with naming(self.path):
                check_compressible(self._layout)

    def _check_codes(self, codes: Sequence[int]) -> None:
        try:
            super()._check_codes(codes)
        except InputError as error:
            if self._layout.point_format >= 6:
                raise
            raise InputError(f'{error}; convert it to LAS 1.4 with point format 6-10') from None

    def _read(self, size: int, roles: Sequence[str]) -> Iterator[Columns]:
        for raw in read_points(self._layout, size, roles):
            points = raw.view(self._layout.point_dtype)[:, 0]
            yield {role: self._column(points, role) for role in roles}

    def _column(self, points: np.ndarray, role: str) -> np.ndarray:
        layout = self._layout
        if role in ('x', 'y', 'z'):
            axis = 'xyz'.index(role)
            with np.errstate(over='ignore'):
                return points[role] * layout.scales[axis] + layout.offsets[axis]
        if role == 'withheld':
            return points['flags'] & layout.withheld_bit != 0
        if role == 'label':
            return points[role] & layout.class_mask
        if role in ('return_number', 'number_of_returns'):
            bits = 3 if layout.point_format < 6 else 4
            return points['returns'] >> (0 if role == 'return_number' else bits) & (2**bits - 1)
        return points[role]

    def _write(self, out: BinaryIO, suffix: str, labelling: Labelling) -> None:
        write_copy(self._layout, out, suffix == '.laz', labelling)


def write_las(path: Path, cloud: Cloud) -> None:
    """Write a new LAS 1.4 file in millimetre steps, compressed if `path` ends in .laz."""
    import laspy

    if not np.isfinite(cloud.xyz).all():
        raise InputError(f'{path}: LAS cannot hold NaN or infinite coordinates')
    header = laspy.LasHeader(version='1.4', point_format=7 if 'red' in cloud.fields else 6)
    header.scales = np.full(3, 0.001)
    if len(cloud.xyz):
        header.offsets = np.round((cloud.xyz.min(axis=0) + cloud.xyz.max(axis=0)) / 2)
    las = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(cloud.xyz), header=header))
    las.x, las.y, las.z = cloud.xyz.T
    labels = {} if cloud.labels is None else {'classification': cloud.labels}
    for name, values in (cloud.fields | labels).items():
        whole = np.round(values)
        most = header.point_format.dimension_by_name(name).max
        if not ((whole >= 0) & (whole <= most)).all():
            raise InputError(f'{path}: LAS holds {name} values of 0-{most} only')
        las[name] = whole.astype(np.uint16)
    backend = laspy.LazBackend.LazrsParallel if threads_are_safe() else laspy.LazBackend.Lazrs
    with atomic_path(path) as draft, draft.open('w+b') as out:
        las.write(out, do_compress=path.suffix.lower() == '.laz', laz_backend=backend)
