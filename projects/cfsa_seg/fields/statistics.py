"""What a whole cloud's values say about the scale of its fields."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_SAMPLE = 100_000  # Deciles come from between one and two times this many values.


@dataclass(frozen=True)
class Statistics:
    count: int  # Of points.
    peaks: dict[str, float]  # Each field's largest magnitude, if it has a finite value.
    deciles: dict[str, list[float]]  # The first, fifth and ninth, of the sampled fields.


class Observer:
    """Watches a cloud's (N, F) values go by, in constant memory."""

    def __init__(self, names: Sequence[str], sampled: Sequence[str]) -> None:
        self.count = 0
        self.names = names
        self.peaks: dict[str, float] = {}
        self.samples = {name: np.empty(0, np.float32) for name in sampled}
        self.strides = dict.fromkeys(sampled, 1)

    def observe(self, table: np.ndarray) -> None:
        self.count += len(table)
        for name, column in zip(self.names, table.T):
            values = column[np.isfinite(column)]
            if len(values):
                self.peaks[name] = float(np.abs(values).max(initial=self.peaks.get(name, 0)))
            if name in self.samples:
                self.samples[name] = np.append(self.samples[name], values[:: self.strides[name]])
                while len(self.samples[name]) > 2 * _SAMPLE:
                    self.samples[name] = self.samples[name][::2]
                    self.strides[name] *= 2

    def statistics(self) -> Statistics:
        deciles = {
            name: np.percentile(sample, [10, 50, 90]).tolist()
            for name, sample in self.samples.items()
            if len(sample)
        }
        return Statistics(self.count, dict(self.peaks), deciles)
