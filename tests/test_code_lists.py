import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cfsa_seg import InputError
from cfsa_seg.code_lists import code_pairs, code_set, listed


@pytest.mark.parametrize(
    'codes',
    [
        *('1,3-5', '5,4,3,1,1', ' 1, 3 - 5 ', '1 3-5', '1;3..5;', '01,3\N{EN DASH}5\n', '1,3 -5'),
        *([5, 1, 3, 4], {1, 3, 4, 5}, np.array([1.0, 3, 4, 5]), np.array([1, 3, 4, 5], 'u1')),
    ],
)
def test_codes_as_they_are_given(codes):
    assert repr(code_set(codes)) == '(1, 3, 4, 5)'


@pytest.mark.parametrize(
    'codes',
    ['', 'ground', '5-3', '3-', '1.5', '1-2-3', '0-999999999', [1.5], ['2'], True, [None]],
)
def test_what_is_no_codes_is_refused(codes):
    with pytest.raises(InputError):
        code_set(codes)


@pytest.mark.parametrize(
    'pairs', ['3-4=5,17=26', '17:26; 3,4 = 5,', '4=5 3=5 17=26 4=5', {17: 26, 3: 5, 4: 5}]
)
def test_maps_as_they_are_given(pairs):
    assert code_pairs(pairs) == ((3, 5), (4, 5), (17, 26))


@pytest.mark.parametrize(
    'pairs', ['', '3', '3=', '=4', '3=4,5', '3=4-5', '3=4=5', '3=4,3=5', '3=-1']
)
def test_what_is_no_map_is_refused(pairs):
    with pytest.raises(InputError):
        code_pairs(pairs)


@given(st.sets(st.integers(0, 40), min_size=1))
def test_a_message_s_list_can_be_typed_back(codes):
    assert set(code_set(listed(codes))) == codes
