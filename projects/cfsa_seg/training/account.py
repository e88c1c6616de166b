"""What a run says that it is about to do, and what it did."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..listing import some_of
from ..ranks import place
from ..report.scores import describe_left_out
from .choices import Choices
from .data import TrainingData

if TYPE_CHECKING:
    from .changes import Changes
    from .run import Trained


def opening(choices: Choices, data: TrainingData) -> str:
    classes, fields = data.classes, ', '.join(['xyz', *data.fields])
    lines = [f'{len(data.split.kept):,} files; grid {data.grid:g} m; fields: {fields}']
    for index, (code, name) in enumerate(zip(classes.codes, classes.names)):
        points = sum(data.counts[old] for old, new in classes.mapping.items() if new == index)
        lines.append(f'{code:>5}  {name:<24}{points:>14,} points')
    if left_out := {code: n for code, n in data.counts.items() if code not in classes.mapping}:
        lines.append(f'In no class: {describe_left_out(left_out)}')
    if data.adaptation:
        lines += _on_adapting(choices, data)
    elif choices.init and choices.keep_classes is None:
        lines.append(
            f'Starting over with these classes: {choices.init.name} recognises none of them, so '
            'they seem unrelated to its own. To keep its own too, pass --keep-classes.'
        )
    elif choices.init:
        lines.append(f'Starting over with these classes, from the weights of {choices.init.name}.')
    return '\n'.join(lines)


def _on_adapting(choices: Choices, data: TrainingData) -> list[str]:
    adaptation = data.adaptation
    assert adaptation
    lines = [f'Adapting {adaptation.path.name}: it keeps its classes, and rehearses what it knows.']
    classes = enumerate(data.classes.codes)
    if added := [code for index, code in classes if index not in adaptation.successors]:
        lines.append(f'New classes: {_listed(added)}')
    if adaptation.keeps_bands:
        lines.append(
            'Vegetation is learnt and scored as one class, and written as 3, 4 or 5 by height.'
        )
    elif adaptation.start.height_bands:
        lines.append(
            'Vegetation is no longer split by height, as --merge or --name changes its codes.'
        )
    decided = {rule.code for rule in choices.either if not rule.below}
    for _, code, codes in adaptation.doubts:
        if code not in decided and (unused := [other for other in codes if other != code]):
            lines.append(
                f'Code {code} may also be {_listed(unused)}, which the files never use. '
                f'If it never is, pass --either {code}={code}.'
            )
    return lines


def _before_and_after(changes: Changes, is_held_out: bool) -> str:
    before, after = changes.before, changes.after
    files = 'the validation files'
    if not is_held_out:
        files = f'{len(changes.files)} of the training files, which flatters it (see --val)'
    width = max(len(name) for name in ('class', *after.names))
    lines = [f'IoU on {files}:', f'{"class":<{width}}  before   after']
    for name, points, old, new in zip(after.names, after.points, before.iou, after.iou):
        scores = f'{100 * old:6.2f}  {100 * new:6.2f}' if points else 'not in these files'
        lines.append(f'{name:<{width}}  {scores}')
    lines.append(
        f'Elsewhere, in generated scenes, {changes.unchanged:.1%} of the labels of an average '
        'class are as before.'
    )
    return '\n'.join(lines)


def _listed(codes: Iterable[int]) -> str:
    return ', '.join(map(str, codes))


def closing(data: TrainingData, trained: Trained) -> str:
    here = place()
    if here.rank > 0:
        return f'Rank {here.rank} of {here.size} did its share; rank 0 reports on the run.'
    lines = [trained.scores.table()] if trained.scores else []
    if trained.changes:
        lines.append(_before_and_after(trained.changes, bool(data.validation)))
    if unlearnt := data.scored_classes.codes[len(data.classes.codes) :]:
        lines.append(f'Validation codes that training lacks, scored as missed: {_listed(unlearnt)}')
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
