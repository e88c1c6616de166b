"""A cloud through a labeller and the controls: all that is returned or written for each point."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..io import CHUNK, Cloud
from ..scenes import Context
from ..table import Column, Table
from .census import Census, Summary
from .controls import Controls
from .height_bands import HeightBands
from .heights import Heights
from .labeller import Labeller


@dataclass
class Answers:
    controls: Controls
    census: Census
    rows: Table  # The labeller's.
    heights: Table | None  # In metres.

    @property
    def summary(self) -> Summary:
        return self.census.summary

    @property
    def codes(self) -> Column:
        return Column(self.census.points, lambda points: points['code'])

    @property
    def is_kept(self) -> Column:
        return Column(self.census.points, lambda points: points['is_kept'])

    @property
    def confidence(self) -> Column:
        return Column(self.rows, lambda rows: rows['confidence'])

    def probability(self, code: int) -> Column:
        classes = self.controls.columns[code]
        return Column(self.rows, lambda rows: rows['probabilities'][:, classes].sum(axis=1))

    def height(self, unit: float) -> Column:
        """In a `unit` of so many metres."""
        assert self.heights is not None
        return Column(self.heights, lambda metres: metres / np.float32(unit))


def answer(
    chunks: Iterable[Cloud],
    labeller: Labeller,
    controls: Controls,
    bands: HeightBands | None,
    context: Context | None = None,
) -> Answers:
    request, scratch = controls.request, labeller.scratch
    census, heights = Census(controls, scratch), Heights(scratch)
    if request.trust_ground and context:
        for points, _ in context.classified:
            heights.add_ground(points.xyz[np.isin(points.truth(), controls.ground_codes)])
    chunks = census.counting(chunks, has_ground_nearby=heights.has_ground)
    bands = bands if request.trust_ground else None
    needs_heights = request.height_above_ground or bands
    if needs_heights:
        chunks = heights.noting(chunks)

    def add_ground_nearby(xyz: np.ndarray, old: np.ndarray, labels: np.ndarray) -> None:
        heights.add_ground(xyz[controls.ground_among(old, controls.protects(old), labels)])

    listener = add_ground_nearby if needs_heights and not request.trust_ground else None
    rows = labeller.label(chunks, context, request.probabilities, listener)
    metres = heights.measure(census.ground(rows)) if needs_heights else None
    if metres is not None:
        for start in range(0, len(rows), CHUNK):
            piece = metres[start : start + CHUNK]
            census.summary.without_height += int(np.isnan(piece).sum())
            if bands:
                banded = rows[start : start + CHUNK]
                bands.split_again(banded, piece)
                rows.write([(start, start + len(piece))], banded)
        census.summary.without_height -= census.summary.withheld + census.summary.not_finite
    census.settle(rows)
    return Answers(controls, census, rows, metres)
