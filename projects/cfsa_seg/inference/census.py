"""What labelling does to a file's points, counted as they are read."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from ..io import Cloud


@dataclass
class Summary:
    points: int = 0
    not_finite: int = 0  # Points that keep their class, because they have no position.
    withheld: int = 0  # Points that keep their class, because LAS counts them as deleted.
    # The points of each input code that the model has no class for, and so replaced.
    replaced: Counter[int] = field(default_factory=Counter)

    def counting(self, chunks: Iterable[Cloud], surviving: Collection[int]) -> Iterator[Cloud]:
        """Pass the chunks on. `surviving` has the model's codes, and those that are kept."""
        for cloud in chunks:
            withheld = 0 if cloud.withheld is None else int(cloud.withheld.sum())
            self.points += len(cloud.xyz)
            self.withheld += withheld
            self.not_finite += int((~cloud.usable).sum()) - withheld
            if cloud.labels is not None:
                lost = cloud.labelled() & ~np.isin(cloud.labels, list(surviving))
                codes, counts = np.unique(cloud.labels[lost], return_counts=True)
                self.replaced.update(dict(zip(codes.tolist(), counts.tolist())))
            yield cloud
