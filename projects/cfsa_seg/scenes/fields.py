"""Colour and intensity on one scale, whatever the bit depth or the sensor."""

from collections.abc import Sequence

import numpy as np

from ..errors import InputError

COLOURS = ('red', 'green', 'blue')
_SAMPLE = 100_000
_INTENSITY_LIMIT = 4


class FieldScaler:
    """Watches a cloud's features go by and, once `settled`, scales them.

    Colour goes to 0-1. Intensity loses its median and is divided by the range between its 10th and
    90th percentiles, which a few glints cannot move. Other fields stay as they are.
    """

    def __init__(self, fields: Sequence[str]) -> None:
        self.fields = list(fields)
        self._colours = [i for i, field in enumerate(fields) if field in COLOURS]
        self._peaks = np.zeros(len(fields), np.float32)
        self._intensities = np.empty(0, np.float32)
        self._stride = 1
        self.count = 0
        self._intensity_range: np.ndarray | None = None

    def observe(self, features: np.ndarray) -> None:
        for column, field in enumerate(self.fields):
            values = features[:, column]
            values = values[np.isfinite(values)]
            self._peaks[column] = np.abs(values).max(initial=self._peaks[column])
            if field == 'intensity':
                self._intensities = np.append(self._intensities, values[:: self._stride])
                while len(self._intensities) > 2 * _SAMPLE:
                    self._intensities, self._stride = self._intensities[::2], 2 * self._stride
        self.count += len(features)

    def settled(self) -> 'FieldScaler':
        """End the watching, and let go of the sample."""
        if len(self._intensities):
            self._intensity_range = np.percentile(self._intensities, [10, 50, 90])
            self._intensities = np.empty(0, np.float32)
        return self

    @property
    def blank_fields(self) -> list[str]:
        """Those that are zero throughout, which is how LAS files say that they lack one."""
        has_colour = self._peaks[self._colours].any()
        return [
            field
            for field, peak in zip(self.fields, self._peaks)
            if self.count and not (has_colour if field in COLOURS else peak)
        ]

    def check(self, name: object) -> None:
        known = (*COLOURS, 'intensity', 'return_number', 'number_of_returns')
        if blank := [field for field in self.blank_fields if field in known]:
            raise InputError(f'{name}: has only zeros for {", ".join(blank)}, which the model needs')

    def __call__(self, features: np.ndarray) -> np.ndarray:
        scaled = features.astype(np.float32)
        if self._colours:
            peak = self._peaks[self._colours].max()
            # 16-bit colour is 8-bit colour times 256 or 257.
            scaled[:, self._colours] /= 1 if peak <= 1 else 255 if peak < 256 else 65535 if peak % 256 else 65280
        if self._intensity_range is not None:
            low, middle, high = self._intensity_range
            column = self.fields.index('intensity')
            centred = (scaled[:, column] - middle) / (high - low or self._peaks[column] or 1)
            scaled[:, column] = centred.clip(-_INTENSITY_LIMIT, _INTENSITY_LIMIT)
        return np.nan_to_num(scaled, copy=False, posinf=0, neginf=0)
