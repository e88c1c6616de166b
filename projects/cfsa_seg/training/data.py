"""What there is to learn from: the files, their classes, their fields and a fitting grid."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ..classes import MAX_SCORED_CLASSES, ClassMap
from ..errors import InputError, faults_of
from ..fields import FieldSet
from ..io import open_cloud
from ..listing import Listing, list_clouds
from ..model import ModelSpec, load_model
from ..splits import Split, leave_out
from . import adaptation as adapt
from .answers import Answers, sample_of
from .choices import Choices
from .profile import Profile, fitting_grid, fitting_scaling, profile

_MAX_CLASSES = 255


@dataclass(frozen=True)
class TrainingData:
    listing: Listing  # Of the inputs.
    split: Split  # Of the listing's clouds.
    validation: list[Path]
    counts: Counter[int]  # The training points of each code, and the UNLABELLED ones.
    classes: ClassMap
    scored_classes: ClassMap  # `classes`, and then those that only the validation files have.
    zero_is_class: bool  # In LAS files.
    fields: list[str]
    scaling: dict[str, list[float]]
    grid: float
    adaptation: adapt.Adaptation | None  # None unless a starting model's classes are kept.


def examine(
    choices: Choices,
    val: Sequence[Path] = (),
    progress: bool = False,
    earlier_fields: list[str] | None = None,
) -> TrainingData:
    """Read every file once, and decide all that `choices` leaves open."""
    start = load_model(choices.init)[0] if choices.init else None
    wanted_fields = _wanted_fields(choices, start)
    listing, validation = list_clouds(choices.inputs), list_clouds(val).clouds
    split = leave_out(listing.clouds, validation, choices.reading, 'choose other files for --val')

    either_codes = {code for rule in choices.either for code in rule.codes}
    zero_is_class = choices.classes.zero_is_class or 0 in either_codes
    paths = [*split.kept, *validation]
    profiles = [
        profile(open_cloud(path, choices.reading), wanted_fields, zero_is_class)
        for path in tqdm(paths, 'reading', unit='file', leave=False, disable=not progress or None)
    ]
    training, held_out = profiles[: len(split.kept)], profiles[len(split.kept) :]

    if wanted_fields is not None:
        fields = wanted_fields
    elif earlier_fields is not None and {*earlier_fields} <= {*_common_fields(training)}:
        fields = earlier_fields  # Or another validation file would replace the trained model.
    else:
        fields = _common_fields(profiles)
    for path, found in zip(paths, profiles):
        with faults_of(path):
            FieldSet(fields).columns_among(found.fields)

    counts = _pooled_counts(training)
    asprs_codes = all(found.asprs_codes for found in training)
    codes, held_out_codes = [*counts, *either_codes], [*_pooled_counts(held_out)]
    classes = choices.classes.classes_of(codes, asprs_codes)
    held_out_classes = choices.classes.classes_of(held_out_codes, asprs_codes)
    if val and not 1 <= len(held_out_classes.codes) <= MAX_SCORED_CLASSES:
        raise InputError(
            f'{val[0]}: scoring needs 1 to {MAX_SCORED_CLASSES:,} classes, '
            f'not {len(held_out_classes.codes):,}'
        )
    adaptation = None
    if start and choices.keep_classes is not False and classes.codes:
        kept = adapt.kept_classes(start, codes, choices.classes, asprs_codes)
        adaptation = _adaptation(choices, kept, counts, split.kept, zero_is_class)
        if adaptation:
            scored = adapt.kept_classes(start, held_out_codes, choices.classes, asprs_codes)
            classes = adapt.without_codes(kept, choices.classes.ignore)
            held_out_classes = adapt.without_codes(scored, choices.classes.ignore)
    if not 2 <= len(classes.codes) <= _MAX_CLASSES:
        raise InputError(
            f'{choices.inputs[0]}: training needs 2 to {_MAX_CLASSES} classes, '
            f'not {len(classes.codes)}'
        )
    return TrainingData(
        listing=listing,
        split=split,
        validation=validation,
        counts=counts,
        classes=classes,
        scored_classes=classes.followed_by(held_out_classes),
        zero_is_class=zero_is_class,
        fields=fields,
        scaling=start.scaling if start else fitting_scaling(training),
        grid=choices.grid or (start.grid if start else fitting_grid(training)),
        adaptation=adaptation,
    )


def _adaptation(
    choices: Choices, kept: ClassMap, counts: Counter[int], files: list[Path], zero_is_class: bool
) -> adapt.Adaptation | None:
    """None if the files' classes are unrelated to the start's."""
    assert choices.init
    start, classes = Answers(choices.init), adapt.without_codes(kept, choices.classes.ignore)
    successors = [kept.mapping[code] for code in start.spec.codes]
    answers = np.zeros((len(kept.codes), len(successors)), np.int64)
    if len(kept.codes) > len(set(successors)):  # Only files with new codes can be unrelated.
        answers = start.by_truth(sample_of(files), classes, choices.reading, zero_is_class)
        if not (choices.keep_classes or adapt.is_recognised(answers, successors)):
            return None
    return adapt.Adaptation(
        path=choices.init,
        start=start.spec,
        successors=successors,
        parents=adapt.parents_of(answers, successors),
        keeps_bands=adapt.keeps_bands(start.spec, kept),
        unclassified=adapt.unclassified_rule(classes, counts),
        hidden_water=adapt.hidden_water_rule(start.spec, classes, counts),
    )


def _wanted_fields(choices: Choices, start: ModelSpec | None) -> list[str] | None:
    fields = None if choices.fields is None else list(choices.fields)
    if start is None:
        return fields
    if fields is not None and fields != start.fields:
        raise InputError(f'{choices.init}: takes the fields {start.fields}, not {fields}')
    return start.fields


def _common_fields(profiles: list[Profile]) -> list[str]:
    return [name for name in profiles[0].fields if all(name in other.fields for other in profiles)]


def _pooled_counts(profiles: list[Profile]) -> Counter[int]:
    counts = Counter[int]()
    for found in profiles:
        counts.update(found.codes)
    return counts
