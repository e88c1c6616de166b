import itertools

import numpy as np
import pytest
import spconv.pytorch.ops
import torch
from hypothesis import given
from hypothesis import strategies as st

from cfsa_seg.ops import plain_pytorch
from cfsa_seg.ops.adjacency import adjacent_cells

STEPS = [(0, *step) for step in itertools.product((-1, 0, 1), repeat=3)]


def looked_up(cells):
    rows = {tuple(cell): row for row, cell in enumerate(cells)}
    return [[rows.get(tuple(cell + step), -1) for step in STEPS] for cell in cells]


@given(seed=st.integers(0, 999), shape=st.tuples(*[st.integers(1, 5)] * 4), fill=st.floats(0, 1))
def test_the_rulebook_and_the_definition_give_the_cells_around(seed, shape, fill):
    random = np.random.default_rng(seed)
    cells = random.permutation(np.argwhere(random.random(shape) < fill))
    assert adjacent_cells(torch.tensor(cells), shape).tolist() == looked_up(cells)
    with plain_pytorch():
        assert adjacent_cells(torch.tensor(cells), shape).tolist() == looked_up(cells)


def test_far_cells_of_a_huge_grid_stay_apart():
    cells = np.array([[0, 0, 5, 5], [0, 256, 5, 5], [0, 257, 5, 6], [0, 4096, 5, 5]])
    assert adjacent_cells(torch.tensor(cells), (1, 8192, 4096, 4096)).tolist() == looked_up(cells)


def test_spconv_is_the_default(monkeypatch):
    monkeypatch.delattr(spconv.pytorch.ops, 'get_indice_pairs')
    with pytest.raises(ImportError, match='get_indice_pairs'):
        adjacent_cells(torch.eye(4, dtype=torch.int64), (2, 2, 2, 2))
