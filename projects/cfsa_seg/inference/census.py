"""What labelling does to a file's points, counted as they are read."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..io import Cloud
from ..report.summaries import count_codes
from ..table import Table


@dataclass
class Summary:
    points: int = 0
    not_finite: int = 0  # Points that keep their class, because they have no position.
    withheld: int = 0  # Points that keep their class, because LAS counts them as deleted.
    # The points of each input code that the model has no class for, and so replaced.
    replaced: Counter[int] = field(default_factory=Counter)


class Census:
    """Gathers a `summary`, and notes for each point whether it `keeps_class`."""

    def __init__(self, codes: Sequence[int], keep: Sequence[int], scratch: Path | None) -> None:
        self.codes, self.keep = codes, keep
        self.summary, self.keeps_class = Summary(), Table(bool, scratch)

    def counting(self, chunks: Iterable[Cloud]) -> Iterator[Cloud]:
        """Pass the chunks on."""
        for cloud in chunks:
            is_kept = ~cloud.usable
            withheld = 0 if cloud.withheld is None else int(cloud.withheld.sum())
            self.summary.points += len(cloud.xyz)
            self.summary.withheld += withheld
            self.summary.not_finite += int(is_kept.sum()) - withheld
            if cloud.labels is not None:
                is_kept |= np.isin(cloud.labels, self.keep)
                is_lost = cloud.labelled() & ~is_kept & ~np.isin(cloud.labels, self.codes)
                self.summary.replaced.update(count_codes(cloud.labels[is_lost]))
            self.keeps_class.append(is_kept)
            yield cloud
