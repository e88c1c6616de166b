"""What every file format has in common: reading in chunks, and writing a labelled copy."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..errors import InputError
from ..files import atomic_path
from ..urls import Location
from .cloud import CHUNK, FIELDS, Cloud, Columns, ReadOptions, naming
from .columns import SKIP, XYZ, check_extra_name
from .labelling import ExtraColumn, Labelling, Sliceable, as_codes
from .names import output_name
from .units import Conversion, StatedUnits

_LEADING_POINTS = 200_000  # A file's coordinates are judged from these,
_SAMPLE_POINTS = 5000  # thinned to about this many.
_BYTES_AT_ONCE = 1 << 27  # Of whole rows in memory, however wide they are.


class CloudFile(ABC):
    """A point cloud on disk. It holds no open handle, so it can be sent to other processes."""

    count: int | None = None
    crs: str | None = None  # Its name.
    crs_wkt: str | None = None  # As the file states it; the units in use are `conversion`'s.
    sidecar: Path | None = None  # A file of labels that belongs to this one.
    asprs_codes = False  # Whether the format gives class codes their ASPRS meanings.
    _marks_withheld = False
    _holds_extra_columns = True
    _max_code = 2**31 - 1
    _units = StatedUnits()
    _conversion: Conversion | None = None

    def __init__(
        self, path: Path, options: ReadOptions, roles: Sequence[str], row_bytes: int
    ) -> None:
        self.path = path
        self.origin: Location = path  # The URL, if `path` is a staged copy.
        self.sidecar_origin: Location | None = self.sidecar
        self.options = options
        self.has_labels = 'label' in roles or self.sidecar is not None
        self.fields = tuple(name for name in FIELDS if name in roles)
        others = [name for name in roles if name not in (*XYZ, *FIELDS, 'label', SKIP)]
        self.all_fields = (*self.fields, *others)
        self._rows_at_once = max(1, min(CHUNK, _BYTES_AT_ONCE // row_bytes))
        self._state_when_opened = self._state()

    def _state(self) -> list[tuple[int, int]]:
        stats = [path.stat() for path in (self.path, self.sidecar) if path]
        return [(stat.st_size, stat.st_mtime_ns) for stat in stats]

    @abstractmethod
    def _read(self, size: int, roles: Sequence[str]) -> Iterator[Columns]:
        """Yield at least the columns named in `roles`, `size` rows at a time."""

    @abstractmethod
    def _write(self, out: BinaryIO, suffix: str, labelling: Labelling) -> None:
        """Write a labelled copy."""

    def chunks(self, size: int = CHUNK, fields: Sequence[str] | None = None) -> Iterator[Cloud]:
        """Yield the points in file order. Every chunk but the last has `size` points.

        `fields` names those of `all_fields` to decode. The default is the standard ones.
        """
        with naming(self.path):
            for cloud in self._stored_chunks(size, self._chosen(fields), self.has_labels):
                # A first chunk that has all the leading points saves reading them again.
                is_lead = size >= _LEADING_POINTS or len(cloud.xyz) < size
                conversion = self._settled_conversion(cloud if is_lead else None)
                cloud.xyz = conversion.to_metres(cloud.xyz)
                yield cloud

    def label_chunks(self, size: int = CHUNK, zero_is_class: bool = False) -> Iterator[np.ndarray]:
        """Yield each chunk's `truth` alone, which is faster and needs no usable CRS."""
        with naming(self.path):
            if not self.has_labels:
                raise InputError('has no class labels')
            for cloud in self._stored_chunks(size, fields=(), with_labels=True):
                yield cloud.truth(zero_is_class)

    def read(self, fields: Sequence[str] | None = None) -> Cloud:
        """Return all the points."""
        parts = list(self.chunks(fields=fields))
        if len(parts) == 1:
            return parts[0]

        def join(arrays: list, dtype: type) -> np.ndarray:
            return np.concatenate([np.empty(0, dtype), *arrays])

        return Cloud(
            np.concatenate([np.empty((0, 3)), *(part.xyz for part in parts)]),
            {n: join([p.fields[n] for p in parts], np.float32) for n in self._chosen(fields)},
            join([part.labels for part in parts], np.int64) if self.has_labels else None,
            join([part.withheld for part in parts], bool) if self._marks_withheld else None,
            self.asprs_codes,
        )

    @contextmanager
    def decoded(self, scratch: Path | None = None) -> Iterator['CloudFile']:
        """Yield this file in a form that is cheap to read often, within this process.

        A LAZ is unpacked once, to a nameless file in the folder `scratch`.
        """
        yield self

    @property
    def conversion(self) -> Conversion:
        """How its own coordinates become metres."""
        with naming(self.path):
            return self._settled_conversion()

    def to_file_coordinates(self, xyz: np.ndarray) -> np.ndarray:
        """Take (N, 3) metres, as `chunks` gives them, back to the file's own units or CRS."""
        return self.conversion.to_file(np.asarray(xyz, np.float64))

    def from_file_coordinates(self, xyz: np.ndarray) -> np.ndarray:
        """Undo `to_file_coordinates`."""
        return self.conversion.to_metres(np.asarray(xyz, np.float64))

    def _chosen(self, fields: Sequence[str] | None) -> Sequence[str]:
        if missing := [name for name in fields or () if name not in self.all_fields]:
            present = ', '.join(self.all_fields) or 'none'
            raise InputError(f'has no {", ".join(missing)}; its fields are: {present}')
        return self.fields if fields is None else fields

    def _stored_chunks(
        self, size: int, fields: Sequence[str], with_labels: bool
    ) -> Iterator[Cloud]:
        """Yield clouds whose coordinates are still the file's own."""
        roles = [*XYZ, *fields]
        if with_labels:
            roles.append('label')
        if self._marks_withheld:
            roles.append('withheld')
        blocks = self._read(min(size, self._rows_at_once), roles)
        if size > self._rows_at_once:
            blocks = _regroup(blocks, roles, size)
        for block in blocks:
            with np.errstate(over='ignore', invalid='ignore'):  # Huge values, signalling NaNs.
                xyz = np.stack([block[axis] for axis in XYZ], axis=1, dtype=np.float64)
                values = {name: _as_floats(name, block[name]) for name in fields}
            labels = as_codes(block['label']) if with_labels else None
            withheld = block['withheld'].astype(bool) if self._marks_withheld else None
            yield Cloud(xyz, values, labels, withheld, self.asprs_codes)

    def _settled_conversion(self, lead: Cloud | None = None) -> Conversion:
        """Return the file's one conversion, which its leading points settle."""
        if self._conversion is None:
            lead = lead or next(self._stored_chunks(_LEADING_POINTS, (), with_labels=False), None)
            sample = np.empty((0, 3)) if lead is None else _sample(lead)
            self._conversion = self._units.conversion(
                sample, self.options.units, self.options.z_units
            )
        return self._conversion

    @property
    def output_name(self) -> str:
        """The default name of the labelled copy."""
        return output_name(self.path)

    @property
    def output_suffixes(self) -> tuple[str, ...]:
        return (Path(self.output_name).suffix.lower(),)

    def check_output(
        self,
        path: Location,
        codes: Sequence[int],
        confidence: bool = False,
        extra: Iterable[str] = (),
    ) -> None:
        """Raise InputError unless a copy labelled with `codes` can be written to `path`."""
        with naming(self.path):
            if path.suffix.lower() not in self.output_suffixes:
                suffixes = ' or '.join(self.output_suffixes)
                raise InputError(f'its output must end in {suffixes}, unlike {path}')
            if isinstance(path, Path):  # The guard asks a store.
                self._check_place(path)
            for name in ['confidence', *extra] if confidence else extra:
                if not self._holds_extra_columns:
                    raise InputError(f'a {path.suffix} output has no room for a {name} column')
                check_extra_name(name)
            self._check_codes(codes)

    def _check_place(self, path: Path) -> None:
        if path.is_dir():
            raise InputError(f'the output {path} is a folder')
        target = path.resolve()  # Sees through '..' after a folder that is yet to be made.
        for source in (self.path, self.sidecar):
            if source and target.exists() and target.samefile(source):
                raise InputError(f'the output {path} would overwrite the input {source.name}')

    def _check_codes(self, codes: Sequence[int]) -> None:
        for code in codes:
            if not 0 <= code <= self._max_code:
                raise InputError(f'its class field holds codes 0-{self._max_code}, not {code}')

    def write_labelled(
        self,
        path: Path,
        labels: Sliceable,
        confidence: Sliceable | None = None,
        *,
        keep: Sliceable | None = None,
        extra: Mapping[str, Sliceable] | None = None,
    ) -> None:
        """Write a copy with new class codes, and the named `extra` columns of numbers.

        A point keeps its class where it is withheld, where the mask `keep` is set, or where its
        label is UNLABELLED (-1). In a file without classes it then gets 0.
        """
        self.check_output(path, (), confidence is not None, extra or ())
        with naming(self.path):
            columns = [] if confidence is None else [ExtraColumn.confidence(confidence)]
            columns += [ExtraColumn.of(name, values) for name, values in (extra or {}).items()]
            labelling = Labelling(labels, keep, columns, self._check_codes)
            with atomic_path(path) as draft, draft.open('wb') as out:
                self._write(out, path.suffix.lower(), labelling)
                if self._state() != self._state_when_opened:  # The labels may be of other points.
                    raise InputError('was changed while it was being labelled')
                labelling.check_finished()


def array_to_metres(xyz: np.ndarray, options: ReadOptions) -> np.ndarray:
    """Convert (N, 3) float64 coordinates as those of a file without a CRS would be."""
    sample = _sample(Cloud(xyz, {}, None))
    return StatedUnits().conversion(sample, options.units, options.z_units).to_metres(xyz)


def _as_floats(name: str, values: np.ndarray) -> np.ndarray:
    """float32 would step by a minute in a GPS time, so wide types stay wide."""
    fits = name in FIELDS or np.can_cast(values.dtype, np.float32)
    return values.astype(np.float32 if fits else np.float64)


def _sample(lead: Cloud) -> np.ndarray:
    count = min(len(lead.xyz), _LEADING_POINTS)
    sample = lead.rows(slice(0, count, 1 + count // _SAMPLE_POINTS))
    xyz, usable = sample.xyz, sample.usable
    # Where only withheld points lead, they still show what kind the coordinates are.
    return xyz[usable if usable.any() else np.isfinite(xyz).all(axis=1)]


def _regroup(blocks: Iterable[Columns], roles: Sequence[str], size: int) -> Iterator[Columns]:
    """Join short blocks into ones of `size` rows, keeping only the columns in `roles`."""
    held: Columns = {}
    for block in blocks:
        parts = [held, block] if held else [block]
        held = {role: np.concatenate([part[role] for part in parts]) for role in roles}
        if len(held['x']) >= size:
            yield {role: values[:size] for role, values in held.items()}
            held = {role: values[size:] for role, values in held.items()}
    if held and len(held['x']):
        yield held
