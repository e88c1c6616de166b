"""What adapting changed: the scores before and after it, and what it did to other places."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .. import asprs
from ..io import ReadOptions
from ..plugin.rehearsal import GeneratedScenes
from ..report.scores import Scores, confusion_matrix
from .adaptation import Adaptation
from .answers import Answers, sample_of
from .data import TrainingData

_GENERATED_SCENES = 4


@dataclass(frozen=True)
class Changes:
    before: Scores
    after: Scores
    files: list[Path]  # The validation files or, without any, a few of the training files.
    unchanged: float  # The share of labels in generated scenes, averaged over the start's classes.


def measure_changes(
    data: TrainingData, model: Path, validated: Scores | None, reading: ReadOptions
) -> Changes:
    """`validated` are the adapted model's scores on the validation files."""
    adaptation, classes = data.adaptation, data.scored_classes
    assert adaptation
    start, adapted = Answers(adaptation.path), Answers(model)
    files = data.validation or sample_of(data.split.kept)

    def matrix_of(answers: Answers, columns: list[int]) -> np.ndarray:
        counts = answers.by_truth(files, classes, reading, data.zero_is_class)
        return counts @ np.eye(len(classes.codes), dtype=np.int64)[columns]

    before = matrix_of(start, adaptation.successors)
    after = validated.matrix if validated else matrix_of(adapted, [*range(len(data.classes.codes))])
    if adaptation.unclassified:
        before, after = (
            _excused(counts, classes.mapping[asprs.OTHER]) for counts in (before, after)
        )
    unchanged = _unchanged_share(start, adapted, adaptation)
    return Changes(Scores(before, classes.names), Scores(after, classes.names), files, unchanged)


def _excused(matrix: np.ndarray, unclassified: int) -> np.ndarray:
    """An unclassified point counts as right if it is given a class that the files never use."""
    matrix, unused = matrix.copy(), matrix.sum(axis=1) == 0
    matrix[unclassified, unclassified] += matrix[unclassified, unused].sum()
    matrix[unclassified, unused] = 0
    return matrix


def _unchanged_share(start: Answers, adapted: Answers, adaptation: Adaptation) -> float:
    scenes = GeneratedScenes(start.spec.grid, start.spec.fields, start.spec.scaling)
    random, size = np.random.default_rng(0), len(adapted.spec.codes)
    matrix = np.zeros((size, size), np.int64)
    for _ in range(_GENERATED_SCENES):
        cloud = scenes.draw(random)
        expected = np.array(adaptation.successors)[start.of_cloud(cloud)]
        matrix += confusion_matrix(expected, adapted.of_cloud(cloud), size)
    return Scores(matrix, adapted.spec.names).macc
