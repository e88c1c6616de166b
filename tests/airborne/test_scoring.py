from dataclasses import replace

import numpy as np
import pytest

from cfsa_seg.airborne import labels as lb
from cfsa_seg.airborne.scoring import Truth
from cfsa_seg.airborne.sources import UNFINISHED, Source
from cfsa_seg.airborne.surface import height_over
from cfsa_seg.airborne.trials import TRIALS

# Each row is a point: the file's code, its height, and the predicted code.
CODES, HEIGHTS, PREDICTED = np.array(
    [
        (2, 0, 2),
        (2, 0, 9),  # Missed ground.
        (1, 0.1, 2),  # Unclassified ground.
        (1, 3, 2),  # False ground.
        (3, 0.3, 2),  # A wrong class, but near enough for a ground filter.
        (5, 9, 4),
        (1, 9, 5),  # Not known.
        (5, 9, 14),
    ]
).T
TRUTH = Truth(Source('a/val/b', UNFINISHED, ''), CODES.astype(int), HEIGHTS)
PREDICTED = PREDICTED.astype(int)


def test_overlaps_count_what_is_known_or_ruled_out():
    overlaps = TRUTH.overlaps(PREDICTED)
    assert overlaps[:, lb.GROUND].tolist() == [1, 4]
    assert overlaps[:, lb.VEGETATION].tolist() == [1, 3]
    assert not overlaps[:, [lb.WATER, lb.WIRE]].any()
    assert TRUTH.false_lines(PREDICTED).mean() == 1 / 8
    assert TRUTH.confident_rights(PREDICTED, np.ones(8)).mean() == 2 / 6


def test_ground_errors_are_missed_ground_and_ground_far_from_the_surface():
    assert [np.flatnonzero(mask).tolist() for mask in TRUTH.ground_errors(PREDICTED)] == [[1], [3]]
    flooded = replace(TRUTH, source=replace(TRUTH.source, hidden_water=True))
    assert not flooded.ground_errors(PREDICTED)[0].any()


def test_heights_follow_a_slope_far_from_the_origin():
    xy = np.random.default_rng(0).random((500, 2)) * 50
    ground = np.column_stack([xy + 6e6, 0.8 * xy[:, 0]])
    assert height_over(ground, np.array([[6e6 + 25, 6e6 + 25, 23]])) == pytest.approx(3)


@pytest.mark.parametrize('name', TRIALS)
def test_a_trial_passes_its_own_truth_and_fails_a_constant(name):
    trial = TRIALS[name]()
    assert np.bincount(trial.cloud.labels)[list(trial.judged)].min() >= 100
    truth = np.array(lb.CODES)[trial.cloud.labels]
    assert all(right == 1 for right, _ in trial.results(truth).values())
    assert all(right < target for right, target in trial.results(np.ones_like(truth)).values())
