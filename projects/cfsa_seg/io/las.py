"""LAS, LAZ and COPC."""

import copy
import functools
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np

from ..errors import InputError
from ..files import atomic_path
from ..urls import Location
from .cloud import Cloud, Columns, ReadOptions, naming
from .cloud_file import CloudFile
from .copc import Octree
from .labelling import Labelling
from .las_ahead import unpacked_ahead
from .las_copy import write_copy
from .las_count import check_last_points, count_points
from .las_fields import PointFormat
from .las_layout import Layout
from .las_points import read_points, threads_are_safe


class LasFile(CloudFile):
    count: int
    asprs_codes = True
    _marks_withheld = True
    _count_is_checked = False
    _spool: IO[bytes] | None = None  # The raw records, within `decoded`.

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._layout = layout = Layout(path)
        self.count = count_points(layout)
        self._format = PointFormat(layout)
        self._max_code = self._format.max_code
        roles = [name for name in self._format.dimensions if name != 'withheld']
        super().__init__(path, options, roles, layout.point_size)
        if records := layout.crs_records():
            from .crs import parse_reference  # pyproj is slow to import.

            self._units = reference = parse_reference(records)
            self.crs, self.crs_wkt = reference.name, reference.wkt

    def _records(self, size: int, names: Iterable[str] | None = None) -> Iterator[np.ndarray]:
        """Yield (N, point size) bytes, of which at least the values in `names` are decoded."""
        if not self._count_is_checked:  # Not on opening, which a survey does to every tile.
            check_last_points(self._layout, self.count)
            self._count_is_checked = True
        if self._spool is None:
            yield from read_points(self._layout, self.count, size, names)
            return
        shape = (self.count, self._layout.point_size)
        for start in range(0, self.count, size):
            # Mapped anew each time, or the pages already read would stay resident.
            yield np.array(np.memmap(self._spool, mode='r', shape=shape)[start : start + size])

    def _read(self, size: int, roles: Sequence[str]) -> Iterator[Columns]:
        for records in self._records(size, roles):
            yield {role: self._format.read(records, role) for role in roles}

    @contextmanager
    def decoded(self, scratch: Path | None = None) -> Iterator[CloudFile]:
        if self._spool or not self._layout.compressed:
            yield self
            return
        ready = unpacked_ahead(self.path, self.count * self._layout.point_size)
        with ready or tempfile.TemporaryFile(dir=scratch) as spool:
            if not ready:
                self.unpack(spool)
            unpacked = copy.copy(self)
            unpacked._spool = spool
            try:
                yield unpacked
            finally:
                unpacked._spool = None

    def unpack(self, out: IO[bytes]) -> None:
        """Write the raw records."""
        with naming(self.path):
            out.writelines(block.data for block in self._records(self._rows_at_once))
        out.flush()

    @functools.cached_property
    def _octree(self) -> Octree | None:
        with naming(self.path):
            return Octree.of(self._layout)

    @property
    def output_name(self) -> str:
        if _is_named_copc(self.path) and self._octree:
            return self.path.name
        return re.sub(r'(?i)\.copc(?=\.laz$)', '', self.path.name)

    @property
    def output_suffixes(self) -> tuple[str, ...]:
        return ('.las', '.laz')

    def check_output(
        self,
        path: Location,
        codes: Sequence[int],
        confidence: bool = False,
        extra: Iterable[str] = (),
    ) -> None:
        super().check_output(path, codes, confidence, extra)
        if _is_named_copc(path) and not self._octree:
            raise InputError(
                f'{path}: would be plain LAZ, not COPC, since {self.path.name} has no valid '
                'octree to keep; leave .copc out of its name'
            )
        if path.suffix.lower() == '.laz' and self._layout.point_format in (9, 10):
            with naming(self.path):
                self._check_one_channel()

    def _check_one_channel(self) -> None:
        """lazrs 0.8 garbles the waveform fields of points that switch between scanner channels."""
        channels: set[int] = set()
        for block in self._read(self._rows_at_once, ['scanner_channel']):
            channels.update(np.unique(block['scanner_channel']))
        if len(channels) > 1:
            raise InputError('its waveforms from several channels need a .las output, not .laz')

    def _check_codes(self, codes: Sequence[int]) -> None:
        try:
            super()._check_codes(codes)
        except InputError as error:
            if self._max_code == 0xFF:
                raise
            raise InputError(
                f'{error}; convert it to LAS 1.4 with point format 6-10, or use --map-codes'
            ) from None

    def _write(self, out: BinaryIO, suffix: str, labelling: Labelling) -> None:
        blocks = self._records(self._rows_at_once)
        write_copy(self._layout, blocks, labelling, out, suffix == '.laz', self._octree)


def _is_named_copc(path: Location) -> bool:
    return path.name.lower().endswith('.copc.laz')


def write_las(path: Path, cloud: Cloud) -> None:
    """Write a new LAS 1.4 file in millimetre steps, compressed if `path` ends in .laz."""
    import laspy

    if _is_named_copc(path):
        raise InputError(f'{path}: would be plain LAZ, not COPC; leave .copc out of its name')
    if not np.isfinite(cloud.xyz).all():
        raise InputError(f'{path}: LAS cannot hold NaN or infinite coordinates')
    header = laspy.LasHeader(version='1.4', point_format=7 if 'red' in cloud.fields else 6)
    header.global_encoding.wkt = True  # Point formats 6-10 must set it, even without a CRS.
    header.scales = np.full(3, 0.001)
    if len(cloud.xyz):
        header.offsets = np.round((cloud.xyz.min(axis=0) + cloud.xyz.max(axis=0)) / 2)
    las = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(cloud.xyz), header=header))
    las.x, las.y, las.z = cloud.xyz.T
    marks = {'classification': cloud.labels, 'withheld': cloud.withheld}
    for name, values in {**cloud.fields, **marks}.items():
        if values is None:
            continue
        if name not in header.point_format.dimension_names:
            las.add_extra_dim(laspy.ExtraBytesParams(name, values.dtype))
        dimension = header.point_format.dimension_by_name(name)
        if dimension.kind != laspy.DimensionKind.FloatingPoint:
            values = np.round(values.astype(np.float64))
            if not ((values >= dimension.min) & (values <= dimension.max)).all():
                span = f'{dimension.min}-{dimension.max}'
                raise InputError(f'{path}: LAS holds {name} values of {span} only')
            values = values.astype(dimension.dtype or np.uint8)
        las[name] = values
    backend = laspy.LazBackend.LazrsParallel if threads_are_safe() else laspy.LazBackend.Lazrs
    with atomic_path(path) as draft, draft.open('w+b') as out:
        las.write(out, do_compress=path.suffix.lower() == '.laz', laz_backend=backend)
