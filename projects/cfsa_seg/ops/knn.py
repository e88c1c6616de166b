"""Exact k nearest neighbours."""

import torch
from torch import Tensor

from .batch_search import batch_search
from .cpu.search import check_magnitude, search
from .dispatch import searches_on_host, uses_triton

_MAX_TRITON_K = 64  # The kernel holds each query's k best in registers.


@torch.no_grad()
def knn(support: Tensor, query: Tensor, k: int, check_finite: bool = True) -> tuple[Tensor, Tensor]:
    """Return the indices and distances of each query's `k` nearest support points, nearest first.

    Takes (N, 3) and (M, 3), or (B, N, 3) and (B, M, 3); returns (M, k) or (B, M, k). The result is
    exact, ties aside. With fewer than `k` support points, the farthest is repeated. Distances are
    float64 if an input is, and float32 otherwise. Pass one tensor twice to search a cloud in
    itself, which is quicker. Coordinates that are not finite raise an error, except on the Triton
    path, which cannot look without a wait: there, that sample's indices are valid but arbitrary.
    For points known to be finite, `check_finite=False` saves a GPU's other path that wait.
    """
    shapes_fit = support.shape[:-2] == query.shape[:-2] and support.dim() == query.dim() in (2, 3)
    if not shapes_fit or support.shape[-1] != 3 or query.shape[-1] != 3:
        raise ValueError(
            f'knn takes (N, 3) or (B, N, 3) points, not {tuple(support.shape)} '
            f'and {tuple(query.shape)}'
        )
    if k < 1:
        raise ValueError(f'knn needs k of at least 1, not {k}')
    dtype = torch.float64 if torch.float64 in (support.dtype, query.dtype) else torch.float32
    if query.numel() == 0:
        shape = (*query.shape[:-1], k)
        return query.new_zeros(shape, dtype=torch.int64), query.new_zeros(shape, dtype=dtype)
    if support.numel() == 0:
        raise ValueError('knn needs at least one support point')

    points = support.detach().to(dtype).contiguous()
    asked = points if query is support else query.detach().to(dtype).contiguous()
    if points.dim() == 3:
        return _search(points, asked, k, check_finite)
    batch = points[None]
    indices, distances = _search(batch, batch if asked is points else asked[None], k, check_finite)
    return indices[0], distances[0]


def _search(support: Tensor, query: Tensor, k: int, check_finite: bool) -> tuple[Tensor, Tensor]:
    found = min(k, support.shape[1])
    if k <= _MAX_TRITON_K and uses_triton(support):
        from .cuda.search import search as triton_search  # Late: no other path needs Triton.

        # Not `found`: the kernel is compiled for each k, and tiny levels come in every size.
        indices, distances = triton_search(support, query, k)
    elif searches_on_host(support):
        indices, distances = _search_each_sample(support, query, found)
    else:
        if check_finite:
            check_magnitude(torch.maximum(support.abs().amax(), query.abs().amax()).item())
        indices, distances = batch_search(support, query, found)
    if found < k:
        columns = torch.arange(k, device=indices.device).clamp(max=found - 1)
        return indices[..., columns], distances[..., columns]
    return indices, distances


def _search_each_sample(support: Tensor, query: Tensor, k: int) -> tuple[Tensor, Tensor]:
    samples = [
        map(torch.from_numpy, search(points, points if query is support else asked, k))
        for points, asked in zip(support.numpy(), query.numpy())
    ]
    indices, distances = (
        torch.stack(parts) if len(parts) > 1 else parts[0][None] for parts in zip(*samples)
    )
    return indices, distances
