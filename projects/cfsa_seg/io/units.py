"""Length units, and coordinates that are evidently not lengths on a map."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..errors import InputError

if TYPE_CHECKING:
    from pyproj import Transformer

UNITS = {'m': 1.0, 'cm': 0.01, 'mm': 0.001, 'ft': 0.3048, 'us-ft': 1200 / 3937}

# How headers spell units, and the metres in each. The first that matches counts.
_METRE = 'met(er|re)s?'
_SPELLINGS = {
    '(u ?s|survey) ?(ft|feet|foot)|(ft|feet|foot) ?us|u?sft': UNITS['us-ft'],
    'i?ft|feet|foot': UNITS['ft'],
    f'mm|milli{_METRE}': UNITS['mm'],
    f'cm|centi{_METRE}': UNITS['cm'],
    f'dm|deci{_METRE}': 0.1,
    f'km|kilo{_METRE}': 1000.0,
    f'm|{_METRE}': UNITS['m'],
    '^in$|inch(es)?': 0.0254,
    'yds?|yards?': 0.9144,
}
_ANGLES = re.compile(r'(?i)°|\b(deg|degrees?|dd|rad|radians?)\b')


@dataclass(frozen=True)
class Conversion:
    """From a file's coordinates to metres with z up, and back."""

    scale: tuple[float, float, float]
    projection: 'Transformer | None' = None  # Follows the scaling.

    def to_metres(self, xyz: np.ndarray) -> np.ndarray:
        if self.scale != (1, 1, 1):
            with np.errstate(over='ignore', invalid='ignore'):
                xyz = xyz * self.scale
        if self.projection:
            xyz = np.stack(self.projection.transform(*xyz.T), axis=-1)
        return xyz

    def to_file(self, xyz: np.ndarray) -> np.ndarray:
        if self.projection:
            x, y, z = xyz.T
            xyz = np.stack(self.projection.transform(x, y, z, direction='INVERSE'), axis=-1)
        return xyz / self.scale


@dataclass(frozen=True)
class StatedUnits:
    """What a file says about its units, as metres in each."""

    horizontal: float | None = None
    vertical: float | None = None  # Negative for depths.
    doubt: str | None = None  # Why x and y cannot be taken for metres, though they have no unit.

    def conversion(self, sample: np.ndarray, units: str | None, z_units: str | None) -> Conversion:
        """Obey the user, then the file. `sample` has some of the file's finite points."""
        horizontal = UNITS[units] if units else self.horizontal
        if horizontal is None:
            self._check_metres(sample)
            horizontal = UNITS['m']
        return Conversion((horizontal, horizontal, self.height_scale(horizontal, z_units)))

    def height_scale(self, horizontal: float, z_units: str | None) -> float:
        """Heights share the unit of x and y, unless the user or the file gives them another."""
        stated = abs(self.vertical or 0)
        has_own = stated and not math.isclose(stated, self.horizontal or 0)
        size = UNITS[z_units] if z_units else stated if has_own else horizontal
        return math.copysign(size, self.vertical or 1)

    def _check_metres(self, sample: np.ndarray) -> None:
        if not len(sample):
            return
        if self.doubt:
            raise InputError(f'{self.doubt}; set --units if x and y are lengths')
        if self.vertical and abs(self.vertical) != 1:
            raise InputError('its heights are not in metres, and x and y have no unit; set --units')
        low, centre, high = np.percentile(sample.clip(-1e30, 1e30), [2, 50, 98], axis=0)
        is_geocentric = _looks_geocentric(centre)
        if is_geocentric or _looks_like_degrees(centre, high - low):
            kind = 'geocentric' if is_geocentric else 'degrees'
            raise InputError(
                f'the coordinates appear to be {kind}, and no CRS says so; '
                'project them, or set --units if they are lengths with z up'
            )


def units_from_notes(notes: Sequence[str]) -> StatedUnits:
    """Read what a header notes about x, y and z, such as 'cm' or 'US survey feet, NAVD88'."""
    x, y, z = map(unit_in, notes)
    if any(_ANGLES.search(note) for note in notes[:2]):
        return StatedUnits(None, z, 'its header gives x and y as angles, which need projecting')
    if x and y and x != y:
        return StatedUnits(None, z, 'its header gives x and y different units')
    return StatedUnits(x or y, z)


def unit_in(note: str) -> float | None:
    """Return the metres in the unit that some words name, if they name one."""
    words = ' '.join(re.findall('[a-z]+', note.lower()))
    found = (size for name, size in _SPELLINGS.items() if re.search(rf'\b({name})\b', words))
    return next(found, None)


def _looks_geocentric(centre: np.ndarray) -> bool:
    # Map coordinates can be an Earth radius from their origin too, but not with such a height.
    return 6.34e6 < float(np.linalg.norm(centre)) < 6.40e6 and abs(centre[2]) > 30_000


def _looks_like_degrees(centre: np.ndarray, span: np.ndarray) -> bool:
    """Read as metres, a survey in degrees is a needle or a speck, well away from the origin."""
    nearer, farther = np.sort(np.abs(centre[:2]))
    width = span[:2].max()
    if nearer > 90 or farther > 360 or span[:2].min() == 0 or width > min(1, farther / 20):
        return False
    return span[2] > 100 * width or (span[2] == 0 and width < farther / 1000)
