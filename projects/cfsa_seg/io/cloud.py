"""The one cloud type, and which of its points count."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..urls import Location
from .labelling import UNLABELLED
from .units import UNITS

# The standard fields, which mean the same in every format.
FIELDS = ('red', 'green', 'blue', 'intensity', 'return_number', 'number_of_returns')
CHUNK = 1_000_000

# Rows of a file as it stores them, keyed by role: 'x', 'y', 'z', 'label' or a field's name.
Columns = dict[str, np.ndarray]


@dataclass
class Cloud:
    """Points in file order. Rows with NaN or infinite coordinates are kept."""

    xyz: np.ndarray  # (N, 3) float64, metres, z up
    fields: dict[str, np.ndarray]  # (N,) unscaled: float32, or float64 where that would lose digits
    labels: np.ndarray | None  # (N,) int64 class codes as stored; see `labelled`
    withheld: np.ndarray | None = None  # (N,) bool: LAS's mark of a point as good as deleted
    asprs_codes: bool = False  # Whether the codes are LAS's, where 0 is "never classified"

    @property
    def usable(self) -> np.ndarray:
        """The mask of the points that take part in anything: finite, and not withheld."""
        x, y, z = np.isfinite(self.xyz).T
        finite = x & y & z  # Much faster than `all` over so short an axis.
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

    def rows(self, which: slice | np.ndarray) -> 'Cloud':
        """The points that a slice, an index or a mask picks."""
        fields = {name: values[which] for name, values in self.fields.items()}
        labels = None if self.labels is None else self.labels[which]
        withheld = None if self.withheld is None else self.withheld[which]
        return Cloud(self.xyz[which], fields, labels, withheld, self.asprs_codes)


@dataclass(frozen=True)
class ReadOptions:
    """What the user says about a file. Its units win over those that the file states."""

    units: str | None = None
    columns: str | None = None
    z_units: str | None = None

    def __post_init__(self) -> None:
        for flag, unit in (('--units', self.units), ('--z-units', self.z_units)):
            if unit is not None and unit not in UNITS:
                raise InputError(f'{flag} must be one of {", ".join(UNITS)}, not {unit!r}')


@contextmanager
def naming(path: Location) -> Iterator[None]:
    """Put the file's name before the faults found in it, which parsers raise as bare causes."""
    try:
        yield
    except InputError as error:
        raise InputError(f'{path}: {error}') from None
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f'{error.filename or path}: {error.strerror}') from None
    except UnicodeError as error:
        raise InputError(f'{path}: its text is damaged ({error})') from None
