"""A file's points, with the codes that they had and get, and the count of what changed."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .. import asprs
from ..code_lists import listed
from ..errors import UnnamedFault
from ..io import CHUNK, UNLABELLED, Cloud
from ..report.summaries import count_codes
from ..table import Table
from .controls import Controls

_POINT = [('code', 'i8'), ('had_class', '?'), ('is_kept', '?')]
_STRAY_GROUND = 0.01  # The share of a file's points that a model may take for ground by mistake.


@dataclass
class Summary:
    points: int = 0
    not_finite: int = 0  # Points that keep their class, because they have no position.
    withheld: int = 0  # Points that keep their class, because LAS counts them as deleted.
    # The points of each input code that the model has no class for, and so replaced.
    replaced: Counter[int] = field(default_factory=Counter)
    changed: int = 0  # Points whose code differs from the input's.
    before: Counter[int] = field(default_factory=Counter)  # Points by code; -1 is no label.
    after: Counter[int] = field(default_factory=Counter)
    without_height: int = 0  # Points too far from any ground, where heights are measured.

    @classmethod
    def from_facts(cls, facts: Mapping[str, Any]) -> 'Summary':
        """From its `vars` as JSON, which has only texts for keys."""
        summary = cls(**facts)
        for name in ('replaced', 'before', 'after'):
            counts = getattr(summary, name).items()
            setattr(summary, name, Counter({int(code): count for code, count in counts}))
        return summary


class Census:
    """Gathers a `summary`. Each of its `points` has its old `code`, and after `settle` its new."""

    def __init__(self, controls: Controls, scratch: Path | None) -> None:
        self.controls = controls
        self.summary, self.points = Summary(), Table(_POINT, scratch)
        self._has_labels = self._has_ground = False

    def counting(self, chunks: Iterable[Cloud], has_ground_nearby: bool) -> Iterator[Cloud]:
        """Pass the chunks on. Refuse them after the last if there is no ground to trust."""
        for cloud in chunks:
            self._count(cloud)
            yield cloud
        takes_part = self.summary.points > self.summary.withheld + self.summary.not_finite
        if self._lacks_trusted_ground and takes_part and not has_ground_nearby:
            raise self._no_ground()

    def _count(self, cloud: Cloud) -> None:
        usable, summary = cloud.usable, self.summary
        withheld = 0 if cloud.withheld is None else int(cloud.withheld.sum())
        summary.points += len(usable)
        summary.withheld += withheld
        summary.not_finite += int((~usable).sum()) - withheld
        self._has_labels = cloud.labels is not None
        old = np.full(len(usable), UNLABELLED) if cloud.labels is None else cloud.labels
        summary.before.update(count_codes(old))
        if self._lacks_trusted_ground:
            self._has_ground = bool(np.isin(old[usable], self.controls.ground_codes).any())
        points = np.empty(len(old), self.points.dtype)
        points['code'], points['had_class'] = old, cloud.labelled()
        points['is_kept'] = ~usable | self.controls.protects(old)
        self.points.append(points)

    def ground(self, answers: Table) -> Iterator[np.ndarray]:
        """Before `settle`: the mask of the ground, in pieces of `CHUNK` points."""
        for _, points, labels in self._with(answers):
            yield self.controls.ground_among(points['code'], points['is_kept'], labels)

    def settle(self, answers: Table) -> None:
        """Give each point its code, from the `label` that the model gave it."""
        controls, summary, found_ground = self.controls, self.summary, 0
        for start, points, labels in self._with(answers):
            old, is_kept = points['code'].copy(), points['is_kept'].copy()
            new = np.where(is_kept, old, controls.new_codes(old, points['had_class'], labels))
            is_changed = new != old
            summary.changed += int(is_changed.sum())
            lost = count_codes(old[is_changed & points['had_class']])
            summary.replaced.update({code: lost[code] for code in lost.keys() - controls.columns})
            if not self._has_labels:  # The column that it gains has no blanks.
                new[is_kept] = asprs.NEVER_CLASSIFIED
            summary.after.update(count_codes(new))
            if self._lacks_trusted_ground:
                is_unclassified = (old <= asprs.OTHER) & ~is_kept
                found_ground += int((controls.is_ground[labels] & is_unclassified).sum())
            points['code'] = new
            self.points.write([(start, start + len(points))], points)
        # A roof or a lake may fill a file. One whose ground was never classified is at fault.
        if found_ground > _STRAY_GROUND * summary.points:
            raise self._no_ground()

    def _with(self, answers: Table) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        for start in range(0, len(self.points), CHUNK):
            span = slice(start, start + CHUNK)
            yield start, self.points[span], answers[span]['label'].astype(np.intp)

    @property
    def _lacks_trusted_ground(self) -> bool:
        return self.controls.request.trust_ground and not self._has_ground

    def _no_ground(self) -> UnnamedFault:
        return UnnamedFault(
            f'has no ground (code {listed(self.controls.ground_codes)}) to trust; '
            'give its codes with --ground-codes, or leave out --trust-ground'
        )
