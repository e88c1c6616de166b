"""Fields that each point carries, and how each is brought to a scale of about 1."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..io import FIELDS
from .statistics import Statistics

COLOURS = ('red', 'green', 'blue')
Columns = Mapping[str, np.ndarray]

_INTENSITY_LIMIT = 4  # In spreads from the median. Glints lie far beyond.
_MOST_RETURNS = 3  # Sensors record between 3 and 15 a pulse; past this they all mean foliage.


@dataclass(frozen=True)
class ReadField:
    """A column by its name, less `centre` and divided by `spread`."""

    name: str
    centre: float = 0.0
    spread: float = 1.0
    needs_deciles: ClassVar[bool] = False

    def read(self, columns: Columns) -> np.ndarray | float:
        # Before they are narrowed to float32, which a time stamp would not survive.
        return (np.asarray(columns[self.name], np.float64) - self.centre) / self.spread

    def scale(self, values: np.ndarray, cloud: Statistics) -> np.ndarray:
        """The part of the scaling that depends on the whole cloud."""
        return values

    def is_blank(self, cloud: Statistics) -> bool:
        """Whether it has no value. LAS files lack a standard field by leaving it zero."""
        return self.name not in cloud.peaks or (self.name in FIELDS and not cloud.peaks[self.name])


class Infrared(ReadField):
    """LAS files lack it by leaving it zero too, which misleads a model that learnt other values."""

    def read(self, columns: Columns) -> np.ndarray:
        return columns[self.name]

    def scale(self, values: np.ndarray, cloud: Statistics) -> np.ndarray:
        return (values - self.centre) / self.spread

    def is_blank(self, cloud: Statistics) -> bool:
        return self.centre != 0 and not cloud.peaks.get(self.name)


class Colour(ReadField):
    """From 0 to 1, whatever the bit depth."""

    def scale(self, values: np.ndarray, cloud: Statistics) -> np.ndarray:
        peak = self._peak(cloud)
        if peak <= 1:
            return values
        if peak < 256:
            return values / 255
        # 16-bit colour is 8-bit colour times 256 or 257.
        return values / (255 * 257 if peak % 256 else 255 * 256)

    def is_blank(self, cloud: Statistics) -> bool:
        return not self._peak(cloud)

    @staticmethod
    def _peak(cloud: Statistics) -> float:
        return max(cloud.peaks.get(name, 0) for name in COLOURS)


class Intensity(ReadField):
    """Less the cloud's median, over the range of its middle 80%, so the sensor does not matter."""

    needs_deciles = True

    def scale(self, values: np.ndarray, cloud: Statistics) -> np.ndarray:
        if self.name not in cloud.deciles:
            return values
        low, median, high = cloud.deciles[self.name]
        spread = high - low or cloud.peaks[self.name] or 1
        return ((values - median) / spread).clip(-_INTENSITY_LIMIT, _INTENSITY_LIMIT)


@dataclass(frozen=True)
class OtherReturns(ReadField):
    """How many returns of a point's pulse came before it, or after. 0 if the file does not say."""

    later: bool = False
    sources: ClassVar[tuple[str, str]] = ('return_number', 'number_of_returns')

    def read(self, columns: Columns) -> np.ndarray | float:
        if not all(name in columns for name in self.sources):
            return 0.0
        number, total = (np.asarray(columns[name], np.float32) for name in self.sources)
        others = total - number if self.later else number - 1
        is_recorded = (number >= 1) & (number <= total)
        return np.where(is_recorded, others.clip(max=_MOST_RETURNS), 0)


SELF_SCALING = {'intensity': Intensity('intensity'), **{name: Colour(name) for name in COLOURS}}
RETURNS = {
    'earlier_returns': OtherReturns('earlier_returns'),
    'later_returns': OtherReturns('later_returns', later=True),
}
