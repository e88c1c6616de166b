"""Colour and intensity on one scale, whatever the bit depth or the sensor."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..errors import InputError
from ..io import FIELDS

COLOURS = ('red', 'green', 'blue')
_SAMPLE = 100_000
_INTENSITY_LIMIT = 4


@dataclass
class FieldScaler:
    """Watches a cloud's features go by and, once `settled`, scales them.

    Colour goes to 0-1. Intensity loses its median and is divided by the range between its 10th and
    90th percentiles, which a few glints cannot move. Other fields stay as they are.
    """

    fields: Sequence[str]
    count: int = 0
    peaks: dict[str, float] = field(default_factory=dict)
    intensity_deciles: list[float] | None = None  # The first, fifth and ninth.

    def __post_init__(self) -> None:
        self._intensities, self._stride = np.empty(0, np.float32), 1

    def observe(self, features: np.ndarray) -> None:
        for name, values in zip(self.fields, features.T):
            values = values[np.isfinite(values)]
            self.peaks[name] = float(np.abs(values).max(initial=self.peaks.get(name, 0)))
            if name == 'intensity':
                self._intensities = np.append(self._intensities, values[:: self._stride])
                while len(self._intensities) > 2 * _SAMPLE:
                    self._intensities, self._stride = self._intensities[::2], 2 * self._stride
        self.count += len(features)

    def settled(self) -> 'FieldScaler':
        """End the watching, and let go of the sample."""
        if len(self._intensities):
            self.intensity_deciles = np.percentile(self._intensities, [10, 50, 90]).tolist()
            self._intensities = np.empty(0, np.float32)
        return self

    @property
    def blank_fields(self) -> list[str]:
        """Those that are zero throughout, which is how LAS files say that they lack one."""
        peaks = self.peaks | dict.fromkeys(COLOURS, self._colour_peak)
        return [name for name in self.fields if self.count and name in FIELDS and not peaks[name]]

    @property
    def _colour_peak(self) -> float:
        return max(self.peaks.get(name, 0) for name in COLOURS)

    def check(self, name: object) -> None:
        if blank := self.blank_fields:
            raise InputError(
                f'{name}: has only zeros for {", ".join(blank)}, which the model needs'
            )

    def __call__(self, features: np.ndarray) -> np.ndarray:
        scaled, peak = features.astype(np.float32), self._colour_peak
        # 16-bit colour is 8-bit colour times 256 or 257.
        white = 1 if peak <= 1 else 255 if peak < 256 else 65535 if peak % 256 else 65280
        for name, values in zip(self.fields, scaled.T):
            if name in COLOURS:
                values /= white
            elif name == 'intensity' and self.intensity_deciles:
                low, middle, high = self.intensity_deciles
                centred = (values - middle) / (high - low or self.peaks[name] or 1)
                values[:] = centred.clip(-_INTENSITY_LIMIT, _INTENSITY_LIMIT)
        scaled[~np.isfinite(scaled)] = 0
        return scaled
