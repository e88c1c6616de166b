"""What a run says that it is about to do, and what it did."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..listing import some_of
from ..ranks import place
from ..report.scores import describe_left_out
from .data import TrainingData

if TYPE_CHECKING:
    from .run import Trained


def opening(data: TrainingData) -> str:
    classes, fields = data.classes, ', '.join(['xyz', *data.fields])
    lines = [f'{len(data.split.kept):,} files; grid {data.grid:g} m; fields: {fields}']
    for index, (code, name) in enumerate(zip(classes.codes, classes.names)):
        points = sum(data.counts[old] for old, new in classes.mapping.items() if new == index)
        lines.append(f'{code:>5}  {name:<24}{points:>14,} points')
    if left_out := {code: n for code, n in data.counts.items() if code not in classes.mapping}:
        lines.append(f'In no class: {describe_left_out(left_out)}')
    return '\n'.join(lines)


def closing(data: TrainingData, trained: Trained) -> str:
    here = place()
    if here.rank > 0:
        return f'Rank {here.rank} of {here.size} did its share; rank 0 reports on the run.'
    lines = [trained.scores.table()] if trained.scores else []
    if unlearnt := data.scored_classes.codes[len(data.classes.codes) :]:
        codes = ', '.join(map(str, unlearnt))
        lines.append(f'Validation codes that training lacks, scored as missed: {codes}')
    skipped = {
        'Left out of training, as validation clouds': data.split.left_out,
        'Left out, as results of cfsa-seg': data.listing.own_results,
        'Passed over, as no point clouds': data.listing.passed_over,
    }
    lines += [f'{reason}: {some_of(paths)}' for reason, paths in skipped.items() if paths]

    work = f'{trained.earlier_steps + trained.steps:,} steps on {len(data.split.kept):,} files'
    if trained.earlier_steps:
        work += f' ({trained.earlier_steps:,} of the steps in an earlier run)'
    if here.size > 1:
        work += f', on {here.size} ranks'
    lines.append(f'Trained for {work}; scored {len(data.validation):,} files.')
    lines.append(f'The model is {trained.model}')
    return '\n'.join(lines)
