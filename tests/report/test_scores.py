import json

import numpy as np
import pytest

from cfsa_seg.report.scores import Scores, confusion_matrix


def test_rows_are_truth_and_unscored_truth_is_left_out():
    matrix = confusion_matrix(np.array([0, 0, 1, 2, -1, 255]), np.array([0, 1, 1, 0, 0, 9]), 2)
    assert matrix.tolist() == [[1, 1], [0, 1]]
    assert matrix.dtype == np.int64


def test_narrow_integers_do_not_overflow():
    labels = np.array([19], np.uint8)
    assert confusion_matrix(labels, labels, 20)[19, 19] == 1


@pytest.mark.parametrize('predicted', [[2], [-1], [0, 0]])
def test_impossible_predictions_are_refused(predicted):
    with pytest.raises(ValueError, match='predict'):
        confusion_matrix(np.array([0]), np.array(predicted), 2)


def test_absent_class_is_left_out_but_a_wrongly_predicted_one_is_not():
    matrix = [[6, 1, 0, 1], [1, 1, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]]
    scores = Scores(np.array(matrix), ['ground', 'wire', 'tower', 'water'])
    np.testing.assert_allclose(scores.iou, [2 / 3, 1 / 3, np.nan, 0])
    assert scores.oa == pytest.approx(0.7)
    assert scores.macc == pytest.approx((0.75 + 0.5) / 2)
    assert scores.miou == pytest.approx(1 / 3)
    assert scores.miou_absent_as_zero == pytest.approx(1 / 4)
    rows = [line.split() for line in scores.table().splitlines()]
    assert rows[1] == ['ground', '8', '66.67', '85.71', '75.00']
    assert rows[3] == ['tower', '0', 'absent', '-', '-']
    assert rows[-1] == ['mIoU', '33.33', 'mAcc', '62.50', 'OA', '70.00']


def test_extra_column_counts_as_misses():
    scores = Scores(np.array([[3, 0, 1], [0, 4, 0]]), ['ground', 'wire'])
    assert scores.iou.tolist() == [0.75, 1]
    assert scores.oa == 7 / 8


@pytest.mark.filterwarnings('error')
def test_no_points_gives_strict_json():
    report = json.loads(json.dumps(Scores(np.zeros((1, 1)), ['wire']).as_dict(), allow_nan=False))
    assert report['miou'] is None
    assert report['classes'][0]['iou'] is None
