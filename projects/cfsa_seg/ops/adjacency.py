"""The 3 x 3 x 3 block around each occupied cell of a grid: spconv's rulebook, or its definition."""

import functools
import importlib.util
import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .dispatch import kernels_enabled

ADJACENT = 27  # The cells of a block, in the order of `itertools.product((-1, 0, 1), repeat=3)`.
OWN_CELL = 13  # The middle one.
MAX_RULEBOOK_VOLUME = 2**31 - 1  # Past this, spconv silently joins distant cells.


def adjacent_cells(cells: Tensor, shape: Sequence[int]) -> Tensor:
    """(M, 27) the rows of the cells around each cell of the same sample; -1 where none is.

    `cells` is (M, 4): distinct rows of sample, x, y and z, from 0 to below the four of `shape`.
    """
    use_rulebook = len(cells) > 1 and math.prod(shape) < MAX_RULEBOOK_VOLUME and kernels_enabled()
    if use_rulebook and spconv_runs_on(cells.device.type):
        return _from_rulebook(cells, shape)
    return _by_definition(cells, shape)


def _by_definition(cells: Tensor, shape: Sequence[int]) -> Tensor:
    # One empty cell ends each axis, so that a step off the grid lands on nothing.
    nx, ny, nz = (size + 1 for size in shape[1:])
    sample, x, y, z = cells.long().unbind(1)
    keys = ((sample * nx + x) * ny + y) * nz + z
    step = torch.arange(-1, 2, device=cells.device)
    wanted = keys[:, None] + ((step[:, None, None] * ny + step[:, None]) * nz + step).flatten()
    keys, rows = keys.sort()
    places = torch.searchsorted(keys, wanted).clamp(max=len(keys) - 1)
    return rows[places].masked_fill(keys[places] != wanted, -1)


def _from_rulebook(cells: Tensor, shape: Sequence[int]) -> Tensor:
    from spconv.core import ConvAlgo
    from spconv.pytorch.ops import get_indice_pairs

    _, pairs, _ = get_indice_pairs(
        cells.int().contiguous(), shape[0], list(shape[1:]), ConvAlgo.Native, ksize=[3] * 3,
        stride=[1] * 3, padding=[1] * 3, dilation=[1] * 3, out_padding=[0] * 3, subm=True,
    )  # fmt: skip
    # spconv counts pairs for half of the offsets only, so go by the padding of -1, which lands in
    # a spare first row.
    sources, targets = pairs.long().transpose(1, 2)
    return sources.new_full((len(cells) + 1, ADJACENT), -1).scatter_(0, targets + 1, sources)[1:]


@functools.cache
def spconv_runs_on(device_type: str) -> bool:
    if importlib.util.find_spec('spconv') is None:
        return False
    from spconv.cppconstants import CPU_ONLY_BUILD  # Late: small inputs never need spconv.

    return device_type == 'cpu' or (device_type == 'cuda' and not CPU_ONLY_BUILD)
