"""The cloud type, and what every file format has in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..errors import InputError
from ..files import atomic_path
from .labelling import UNLABELLED, Labelling, Sliceable, as_codes
from .units import UNITS, plain_conversion

FIELDS = ('red', 'green', 'blue', 'intensity', 'return_number', 'number_of_returns')
CHUNK = 1_000_000
_SAMPLE = 200_000  # The leading points, from which a file's coordinates are judged.

Columns = dict[str, np.ndarray]  # Keyed by 'x', 'y', 'z', 'label' and FIELDS.


@dataclass
class Cloud:
    """Points in file order. Rows with NaN or infinite coordinates are kept."""

    xyz: np.ndarray  # (N, 3) float64, metres, z up
    fields: dict[str, np.ndarray]  # (N,) float32, unscaled
    labels: np.ndarray | None  # (N,) int64 class codes as stored; see `labelled`
    withheld: np.ndarray | None = None  # (N,) bool: LAS's mark of a point as good as deleted
    asprs_codes: bool = False  # Whether the codes are LAS's, where 0 is "never classified"

    @property
    def usable(self) -> np.ndarray:
        """The mask of the points that take part in anything: finite, and not withheld."""
        finite = np.isfinite(self.xyz).all(axis=1)
        return finite if self.withheld is None else finite & ~self.withheld

    def labelled(self, zero_is_class: bool = False) -> np.ndarray:
        """The mask of the usable points whose code is a class, to learn from or to score."""
        if self.labels is None:
            return np.zeros(len(self.xyz), bool)
        lowest_class = 1 if self.asprs_codes and not zero_is_class else 0
        return self.usable & (self.labels >= lowest_class)

    def truth(self, zero_is_class: bool = False) -> np.ndarray:
        """The codes of the `labelled` points, and UNLABELLED for the others."""
        codes = UNLABELLED if self.labels is None else self.labels
        return np.where(self.labelled(zero_is_class), codes, UNLABELLED)


@dataclass(frozen=True)
class ReadOptions:
    """What a file may not say about itself."""

    units: str | None = None
    columns: str | None = None
    z_units: str | None = None

    def __post_init__(self) -> None:
        if self.units is not None and self.units not in UNITS:
            raise InputError(f'--units must be one of {", ".join(UNITS)}, not {self.units!r}')


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before the faults found in it, which parsers raise as bare causes."""
    try:
        yield
    except InputError as error:
        raise InputError(f'{path}: {error}') from None
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f'{error.filename or path}: {error.strerror}') from None


class CloudFile(ABC):
    """A point cloud on disk. It holds no open handle, so it can be sent to other processes."""

    count: int | None = None
    crs: str | None = None
    asprs_codes = False  # Whether the format gives class codes their ASPRS meanings.
    _max_code = 2**31 - 1
    _holds_confidence = True
    sidecar: Path | None = None  # A file of labels that belongs to this one.

    def __init__(self, path: Path, options: ReadOptions, roles: Sequence[str]) -> None:
        self.path = path
        self.options = options
        self.fields = tuple(name for name in FIELDS if name in roles)
        self.has_labels = 'label' in roles or self.sidecar is not None

    @abstractmethod
    def _read(self, size: int, roles: Sequence[str]) -> Iterator[Columns]:
        """Yield at least the columns named in `roles`, `size` rows at a time."""

    @abstractmethod
    def _write(self, out: BinaryIO, suffix: str, labelling: Labelling) -> None:
        """Write a labelled copy."""

    def _conversion(self, sample: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Return the function that takes this file's coordinates to metres."""
        return plain_conversion(sample, self.options.units)

    @property
    def output_name(self) -> str:
        """The default name of the labelled copy."""
        return self.path.name

    @property
    def output_suffixes(self) -> tuple[str, ...]:
        return (Path(self.output_name).suffix.lower(),)

    def chunks(self, size: int = CHUNK) -> Iterator[Cloud]:
        """Yield the points in file order. Every chunk but the last has `size` points."""
        roles = ['x', 'y', 'z', 'withheld', *self.fields] + ['label'] * self.has_labels
        to_metres = None
        with naming(self.path):
            for columns in self._read(size, roles):
                xyz = _stack_xyz(columns)
                if to_metres is None:
                    whole = len(xyz) < size or size >= _SAMPLE
                    lead = xyz if whole else _stack_xyz(next(self._read(_SAMPLE, 'xyz')))
                    sample = lead[: _SAMPLE : 1 + min(len(lead), _SAMPLE) // 5000]
                    to_metres = self._conversion(sample[np.isfinite(sample).all(axis=1)])
                with np.errstate(over='ignore', invalid='ignore'):
                    fields = {name: columns[name].astype(np.float32) for name in self.fields}
                    xyz = to_metres(xyz)
                labels = as_codes(columns['label']) if self.has_labels else None
                yield Cloud(xyz, fields, labels, columns.get('withheld'), self.asprs_codes)

    def label_chunks(self, size: int = CHUNK, zero_is_class: bool = False) -> Iterator[np.ndarray]:
        """Yield each chunk's `truth` alone, which is faster and needs no usable CRS."""
        with naming(self.path):
            if not self.has_labels:
                raise InputError('has no class labels')
            for columns in self._read(size, ['x', 'y', 'z', 'withheld', 'label']):
                labels, withheld = as_codes(columns['label']), columns.get('withheld')
                cloud = Cloud(_stack_xyz(columns), {}, labels, withheld, self.asprs_codes)
                yield cloud.truth(zero_is_class)

    def read(self) -> Cloud:
        """Return all the points."""
        parts = list(self.chunks())
        if len(parts) == 1:
            return parts[0]

        def join(arrays: list, dtype: type) -> np.ndarray:
            return np.concatenate([np.empty(0, dtype), *arrays])

        return Cloud(
            np.concatenate([np.empty((0, 3)), *(part.xyz for part in parts)]),
            {name: join([p.fields[name] for p in parts], np.float32) for name in self.fields},
            join([part.labels for part in parts], np.int64) if self.has_labels else None,
            join([part.withheld for part in parts], bool) if self.asprs_codes else None,
            self.asprs_codes,
        )

    def check_output(self, path: Path, codes: Sequence[int], confidence: bool = False) -> None:
        """Raise InputError unless a copy labelled with `codes` can be written to `path`."""
        with naming(self.path):
            if path.suffix.lower() not in self.output_suffixes:
                suffixes = ' or '.join(self.output_suffixes)
                raise InputError(f'its output must end in {suffixes}, unlike {path}')
            if path.is_dir():
                raise InputError(f'the output {path} is a folder')
            target = path.resolve()  # Sees through '..' after a folder that is yet to be made.
            for source in (self.path, self.sidecar):
                if source and target.exists() and target.samefile(source):
                    raise InputError(f'the output {path} would overwrite the input {source.name}')
            if confidence and not self._holds_confidence:
                raise InputError(f'a {path.suffix} output has no room for a confidence')
            self._check_codes(codes)

    def _check_codes(self, codes: Sequence[int]) -> None:
        for code in codes:
            if not 0 <= code <= self._max_code:
                raise InputError(f'its class field holds codes 0-{self._max_code}, not {code}')

    def write_labelled(
        self, path: Path, labels: Sliceable, confidence: Sliceable | None = None
    ) -> None:
        """Write a copy with new class codes. A label of -1 keeps the point's class, or gives 0."""
        self.check_output(path, (), confidence is not None)
        labelling = Labelling(labels, confidence, self._check_codes)
        with naming(self.path), atomic_path(path) as draft, draft.open('wb') as out:
            self._write(out, path.suffix.lower(), labelling)
            labelling.check_finished()


def _stack_xyz(columns: Columns) -> np.ndarray:
    with np.errstate(invalid='ignore'):  # Signalling NaNs.
        return np.stack([columns[axis] for axis in 'xyz'], axis=1, dtype=np.float64)
