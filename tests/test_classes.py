import numpy as np
import pytest

from cfsa_seg.classes import ClassChoices
from cfsa_seg.errors import InputError


def test_codes_are_kept_and_named():
    classes = ClassChoices(names={14: 'cable'}).classes_of(np.array([65, 14, 2, 5]))
    assert classes.codes == (2, 5, 14, 65)
    assert classes.names == ('ground', 'high vegetation', 'cable', 'class 65')
    assert classes.indices(np.array([65, 2, 0, -1, 3, 2**40])).tolist() == [3, 0, 4, 4, 4, 4]


def test_merge_goes_into_the_first_code_even_if_no_point_has_it():
    classes = ClassChoices(merge=[(5, 3, 4), (17, 18)], ignore=[0, 7]).classes_of([0, 2, 3, 7, 14])
    assert classes.codes == (2, 5, 14)
    assert classes.names == ('ground', 'vegetation', 'wire')
    assert classes.mapping == {2: 0, 3: 1, 4: 1, 5: 1, 14: 2}
    assert classes.indices(np.array([0, 4, 7, 14], np.uint8)).tolist() == [3, 1, 3, 2]


def test_everything_ignored():
    assert ClassChoices(ignore=[0]).classes_of([0]).indices(np.array([0, 1])).tolist() == [0, 0]


@pytest.mark.parametrize(('merge', 'ignore'), [([(3, 4), (4, 5)], []), ([(3, 4)], [4])])
def test_contradictions_are_refused(merge, ignore):
    with pytest.raises(InputError, match='code 4'):
        ClassChoices(merge, ignore).classes_of([3, 4, 5])
