"""Exact k nearest neighbours."""

import torch
from torch import Tensor

from .bucket_search import bucket_search
from .cpu.search import search
from .dispatch import uses_triton

_MAX_TRITON_K = 64  # The kernel holds each query's k best in registers.


@torch.no_grad()
def knn(support: Tensor, query: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Return the indices and distances of each query's `k` nearest support points, nearest first.

    Takes (N, 3) and (M, 3), or (B, N, 3) and (B, M, 3); returns (M, k) or (B, M, k). The result is
    exact, ties aside. With fewer than `k` support points, the farthest is repeated. Distances are
    float64 if an input is, and float32 otherwise. Pass one tensor twice to search a cloud in
    itself, which is quicker. Coordinates that are not finite raise an error, except on the Triton
    path, which cannot look without a wait: there, that sample's indices are valid but arbitrary.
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
    found = min(k, points.shape[-2])
    if k <= _MAX_TRITON_K and uses_triton(points):
        # Not `found`: the kernel is compiled for each k, and tiny levels come in every size.
        indices, distances = _search_with_triton(points, asked, k)
    elif points.dim() == 2:
        indices, distances = _search_one(points, asked, found)
    else:
        samples = [
            _search_one(sample, sample if asked is points else asked[i], found)
            for i, sample in enumerate(points)
        ]
        indices, distances = (
            torch.stack(parts) if len(parts) > 1 else parts[0][None] for parts in zip(*samples)
        )
    if found < k:
        columns = torch.arange(k, device=indices.device).clamp(max=found - 1)
        return indices[..., columns], distances[..., columns]
    return indices, distances


def _search_with_triton(support: Tensor, query: Tensor, k: int) -> tuple[Tensor, Tensor]:
    from .cuda.search import search  # Late, so that no other path needs Triton.

    if support.dim() == 3:
        return search(support, query, k)
    batch = support[None]
    indices, distances = search(batch, batch if query is support else query[None], k)
    return indices[0], distances[0]


def _search_one(support: Tensor, query: Tensor, k: int) -> tuple[Tensor, Tensor]:
    if not support.is_cpu:
        return bucket_search(support, query, k)
    points = support.numpy()
    indices, distances = search(points, points if query is support else query.numpy(), k)
    return torch.from_numpy(indices), torch.from_numpy(distances)
