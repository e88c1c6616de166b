"""A pyramid as named index tensors: all that the network needs of the search and the sampling.

Tracers cannot follow the search, and would take its result for a constant. So they see it as one
operator, `cfsa_seg::find_indices`.
"""

import json
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from .pyramid import Neighbourhood, Pyramid, build_pyramid
from .registry import build

Indices = Mapping[str, Tensor]
KINDS = ('neighbours', 'kept', 'parents')


def index_names(levels: int) -> list[str]:
    return [f'{kind}_{level}' for level in range(levels) for kind in KINDS]


def listed(pyramid: Pyramid) -> list[Tensor]:
    """In the order of `index_names`."""
    neighbours = [level.neighbours for level in pyramid.neighbourhoods]
    return [rows for level in zip(neighbours, pyramid.kept, pyramid.parents) for rows in level]


def pyramid_of(xyz: Tensor, indices: Indices, levels: int) -> Pyramid:
    pyramid = Pyramid([xyz], [], [], [])
    for level in range(levels):
        neighbours, kept, parents = (indices[f'{kind}_{level}'] for kind in KINDS)
        pyramid.add(Neighbourhood(pyramid.xyz[-1].reshape(-1, 3), neighbours), kept, parents)
    return pyramid


def check_indices(indices: Indices, count: int, levels: int, k: int) -> None:
    """The kernels would read outside their memory, so indices from elsewhere are checked."""
    if set(indices) != set(index_names(levels)):
        raise ValueError(f'expected the indices {index_names(levels)}, not {list(indices)}')
    for level in range(levels):
        coarse = indices[f'kept_{level}'].numel()
        for kind, shape, stop in zip(
            KINDS, [(count, k), (coarse,), (count, 1)], [count, count, coarse]
        ):
            rows = indices[f'{kind}_{level}']
            fits = rows.shape == shape and rows.dtype == torch.int64
            if not fits or ((rows < 0) | (rows >= stop)).any():
                raise ValueError(f'{kind}_{level} must be {shape} int64 rows below {stop}')
        count = coarse


def _find(xyz: Tensor, ratios: list[int], k: int, sampling: str, repeatable: bool) -> list[Tensor]:
    pyramid = build_pyramid(xyz, ratios, k, build(json.loads(sampling)), repeatable)
    return [rows.contiguous() for rows in listed(pyramid)]


def _shapes(xyz: Tensor, ratios: Sequence[int], k: int, *_: object) -> list[Tensor]:
    (batch, count, _axes), shapes = xyz.shape, []
    for ratio in ratios:
        coarse = torch.sym_max(count // ratio, 1)
        shapes += [(batch * count, k), (batch * coarse,), (batch * count, 1)]
        count = coarse
    return [xyz.new_empty(shape, dtype=torch.int64) for shape in shapes]


_library = torch.library.Library('cfsa_seg', 'DEF')
_library.define(
    'find_indices(Tensor xyz, int[] ratios, int k, str sampling, bool repeatable) -> Tensor[]'
)
_library.impl('find_indices', _find, 'CompositeExplicitAutograd')
_library.impl('find_indices', _shapes, 'Meta')
