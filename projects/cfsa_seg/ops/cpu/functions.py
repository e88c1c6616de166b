"""The kernels as differentiable functions of contiguous tensors, under their operators' names."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import Function, once_differentiable

from . import attention as attending
from . import dense, edges, enhancement, gained, geometry, norm, pooling, sampling
from .cell_trees import bounds
from .threads import run_each, spans

_GRAIN = 1 << 16  # Elements that repay a thread's start.
# What a step costs, roughly, in elements that are only added. It decides when to use threads.
_LOOKUP_COST, _ENCODING_COST, _SOFTMAX_COST, _OFFSET_COST = 4, 4, 8, 16
_PRODUCTS_AN_ELEMENT = 16  # In a matrix product.


def _run(kernel: Callable, rows: int, cost: int, *arguments: Any) -> list[Any]:
    """Run `kernel` over `rows` rows of about `cost` elements each."""
    arrays = [a.detach().contiguous().numpy() if isinstance(a, Tensor) else a for a in arguments]
    return run_each(kernel, spans(rows, _GRAIN // max(cost, 1)), *arrays)


def _added(shares: Sequence[np.ndarray]) -> Tensor:
    return torch.from_numpy(np.sum(shares, 0))


def _pooled(rows: Tensor, neighbours: Tensor) -> tuple[Tensor, int]:
    """Room for one row a list, and the elements that a list gathers."""
    return rows.new_empty(len(neighbours), rows.shape[1]), neighbours.shape[1] * rows.shape[1]


def _scatter(grad: Tensor, neighbours: Tensor, rows: int) -> Tensor:
    out = grad.new_empty(rows, grad.shape[1])
    _run(pooling.sum_backward, rows, grad.shape[1] * neighbours.shape[1], grad, neighbours, out)
    return out


def smallest(keys: Tensor, count: int) -> Tensor:
    out = np.empty((len(keys), count), np.int64)
    for row, chosen in zip(keys.numpy(), out):
        sampling.take_up_to(row, np.partition(row, count - 1)[count - 1], chosen)
    return torch.from_numpy(out)


def first_kept(neighbours: Tensor, kept: Tensor) -> Tensor:
    places, out = np.full(len(neighbours), -1, np.int32), neighbours.new_empty(len(neighbours))
    places[kept.numpy()] = np.arange(len(kept))
    cost = _LOOKUP_COST * neighbours.shape[1]
    _run(sampling.first_kept, len(out), cost, neighbours, places, out)
    return out


def curve_keys(xyz: Tensor) -> Tensor:
    out = np.empty(xyz.shape[:2], np.int64)
    for sample, keys in zip(xyz.detach().numpy(), out):
        sampling.curve_keys(sample, bounds(sample).astype(sample.dtype), keys)
    return torch.from_numpy(out)


def nearest_to_means(xyz: Tensor, cells: Tensor, count: int) -> Tensor:
    return torch.from_numpy(sampling.nearest_to_means(xyz.detach().numpy(), cells.numpy(), count))


def add_edges(rows: Tensor, projected: Tensor, neighbours: Tensor, *norm: Tensor) -> Tensor:
    out, cost = _pooled(rows, neighbours)
    _run(edges.add_edges, len(out), cost, rows, projected, neighbours, *norm, out)
    return out


def neighbour_offsets(xyz: Tensor, neighbours: Tensor) -> Tensor:
    out = xyz.new_empty(*neighbours.shape, 4)
    cost = _OFFSET_COST * neighbours.shape[1]
    _run(geometry.offsets_forward, len(xyz), cost, xyz, neighbours, out)
    return out


def offset_products(xyz: Tensor, offsets: Tensor) -> Tensor:
    cost = _OFFSET_COST * offsets.shape[1]
    return _added(_run(geometry.products_forward, len(xyz), cost, xyz, offsets))


class _EncodedMoments(Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        _, offsets, weight, _ = inputs
        sums, cost = _pooled(weight, offsets)
        weighted = torch.empty_like(sums)
        ctx.size = len(sums), _ENCODING_COST * cost
        _run(geometry.moments_forward, *ctx.size, *inputs, sums, weighted)
        ctx.save_for_backward(*inputs)
        return sums, weighted

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        grad = _added(_run(geometry.moments_backward, *ctx.size, *ctx.saved_tensors, *grads))
        return None, None, grad[:-1], grad[-1]


def _arrays(tensors: Sequence[Tensor]) -> tuple[np.ndarray, ...]:
    return tuple(tensor.detach().numpy() for tensor in tensors)


def _by_points(raw: Tensor, width: int) -> tuple[int, int]:
    """The size of a job that gives each neighbour a softmax of this width."""
    return raw.shape[1], _SOFTMAX_COST * raw.shape[2] * width


class _Enhance(Function):
    @staticmethod
    def forward(ctx: Any, raw: Tensor, *weights: Tensor) -> Tensor:
        out = raw.new_empty(len(weights[0]), raw.shape[1])
        _run(enhancement.forward, *_by_points(raw, len(out)), raw, _arrays(weights), out)
        ctx.save_for_backward(raw, *weights)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        raw, *weights = ctx.saved_tensors
        shares = _run(
            enhancement.backward, *_by_points(raw, len(grad)), raw, _arrays(weights), grad
        )
        return None, *(_added(share).to(grad.dtype) for share in zip(*shares))


class _GainedProducts(Function):
    @staticmethod
    def forward(ctx: Any, raw: Tensor, gains: Tensor) -> Tensor:
        ctx.save_for_backward(raw, gains)
        return _added(_run(gained.products_forward, *_by_points(raw, 1), raw, gains))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        raw, gains = ctx.saved_tensors
        symmetric, out = (grad + grad.T).to(raw.dtype), torch.empty_like(gains)
        _run(gained.products_backward, *_by_points(raw, 1), raw, gains, symmetric, out)
        return None, out.div_(gains)


class _EncodedSoftmaxPool(Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        raw, _, _, score = inputs
        out, ctx.size = raw.new_empty(raw.shape[1], len(score)), _by_points(raw, len(score))
        _run(gained.pool_forward, *ctx.size, *inputs, out)
        ctx.save_for_backward(*inputs)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        _, gains, _, _ = inputs = ctx.saved_tensors
        out = torch.empty_like(gains)
        shares = _run(gained.pool_backward, *ctx.size, *inputs, grad, out)
        return None, out.div_(gains), *map(_added, zip(*shares))


class _NeighbourSum(Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, neighbours: Tensor) -> Tensor:
        out, cost = _pooled(rows, neighbours)
        _run(pooling.sum_forward, len(out), cost, rows, neighbours, out)
        ctx.save_for_backward(neighbours)
        ctx.rows = len(rows)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return _scatter(grad, ctx.saved_tensors[0], ctx.rows), None


class _NeighbourMax(Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, neighbours: Tensor) -> Tensor:
        out, cost = _pooled(rows, neighbours)
        winners = torch.empty_like(out if rows.requires_grad else out[:0])
        _run(pooling.max_forward, len(out), cost, rows, neighbours, out, winners)
        ctx.save_for_backward(neighbours, winners)
        ctx.size = len(rows), cost
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        out = grad.new_empty(ctx.size[0], grad.shape[1])
        _run(pooling.max_backward, *ctx.size, grad, *ctx.saved_tensors, out)
        return out, None


class _GatheredMoments(Function):
    @staticmethod
    def forward(
        ctx: Any, rows: Tensor, neighbours: Tensor, direction: Tensor
    ) -> tuple[Tensor, Tensor]:
        sums, cost = _pooled(rows, neighbours)
        weighted, along = torch.empty_like(sums), rows.new_empty(len(rows))
        _run(pooling.project, *rows.shape, rows, direction, along)
        _run(pooling.moments_forward, len(sums), cost, rows, along, neighbours, sums, weighted)
        ctx.save_for_backward(neighbours, rows, along, direction)
        return sums, weighted

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None, Tensor]:
        neighbours, rows, along, direction = ctx.saved_tensors
        scattered = _scatter(torch.cat(grads, 1), neighbours, len(rows))
        out = torch.empty_like(rows)
        shares = _run(pooling.moments_backward, *rows.shape, rows, along, direction, scattered, out)
        return out, None, _added(shares)


class _SoftmaxPool(Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, scores: Tensor, neighbours: Tensor) -> Tensor:
        out, cost = _pooled(rows, neighbours)
        norms = out.new_empty(len(out) if any(ctx.needs_input_grad) else 0, 2 * out.shape[1])
        _run(pooling.softmax_forward, len(out), cost, rows, scores, neighbours, out, norms)
        ctx.save_for_backward(rows, scores, neighbours, out, norms)
        ctx.size = len(rows), cost
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grads = [torch.empty_like(tensor) for tensor in ctx.saved_tensors[:2]]
        _run(pooling.softmax_backward, *ctx.size, grad, _arrays(ctx.saved_tensors), *grads)
        return *grads, None


class _Gate(Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, logits: Tensor, residual: Tensor) -> Tensor:
        out = torch.empty_like(values)
        ctx.size = len(out), _SOFTMAX_COST * out.shape[1]
        _run(pooling.gate_forward, *ctx.size, values, logits, residual, out)
        ctx.save_for_backward(values, logits)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        grads = [torch.empty_like(tensor) for tensor in ctx.saved_tensors]
        _run(pooling.gate_backward, *ctx.size, grad, *ctx.saved_tensors, *grads)
        return *grads, grad


def narrow_product(
    rows: Tensor, weight: Tensor, bias: Tensor | None, slope: float, plus: Tensor | None
) -> Tensor:
    """`ops.linear`, without a gradient."""
    (count, depth), width = rows.shape, weight.shape[0]
    out = rows.new_empty(count, width)
    bias = rows.new_zeros(width) if bias is None else bias
    if (depth, width) != (weight.shape[1], *bias.shape):  # The kernel would read past them.
        raise ValueError(f'{tuple(weight.shape)} weights do not fit the rows or the bias')
    added = out[:0] if plus is None else plus.expand_as(out).float()
    if added.stride(1) != 1:
        added = added.contiguous()
    # Flat, gaps and all, so that numba need not compile the kernel again for another layout.
    step, cost = added.stride(0), weight.numel() // _PRODUCTS_AN_ELEMENT
    flat = added.as_strided([(count - 1) * step + width if len(added) else 0], [1])
    _run(dense.linear_forward, count, cost, rows, weight, bias, flat, step, slope, out)
    return out


class _NarrowLinear(Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return narrow_product(rows, weight, bias, 1.0, None)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight), (needs_rows, _, needs_bias) = ctx.saved_tensors, ctx.needs_input_grad
        out = rows.new_empty(len(rows) if needs_rows else 0, rows.shape[1])
        cost = weight.numel() // _PRODUCTS_AN_ELEMENT
        shares = _run(dense.linear_backward, len(rows), cost, grad, rows, weight, out)
        return out if needs_rows else None, _added(shares), grad.sum(0) if needs_bias else None


class _Attention(Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        queries, _, values = inputs = tuple(rows.contiguous() for rows in inputs)
        out, log_masses = (
            values.new_empty(len(queries), values.shape[1]),
            values.new_empty(len(queries)),
        )
        ctx.size = len(queries), values.numel()
        _run(attending.forward, *ctx.size, _arrays(inputs), out, log_masses)
        ctx.save_for_backward(*inputs, out, log_masses)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        *inputs, out, log_masses = ctx.saved_tensors
        offsets = -torch.stack([log_masses, (grad * out).sum(1)])
        grad_queries = torch.empty_like(inputs[0])
        shares = _run(attending.backward, *ctx.size, _arrays(inputs), grad, offsets, grad_queries)
        return grad_queries, *map(_added, zip(*shares))


class _BatchNormAct(Function):
    @staticmethod
    def forward(
        ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor, eps: float, slope: float
    ) -> tuple[Tensor, ...]:
        values, out = rows.detach().numpy(), torch.empty_like(rows)
        first, second = np.sum(_run(norm.power_sums, *rows.shape, values), 0) / len(rows)
        variance = np.maximum(second - first * first, 0)
        ctx.inverse_spread, ctx.slope = (variance + eps) ** -0.5, slope
        terms = [
            values[0] + first,
            weight.detach().numpy() * ctx.inverse_spread,
            bias.detach().numpy(),
        ]
        ctx.terms = np.array(terms, values.dtype)
        _run(norm.apply, *rows.shape, values, ctx.terms, slope, out)
        ctx.save_for_backward(rows)
        statistics = torch.from_numpy(ctx.terms[0]), torch.from_numpy(variance.astype(values.dtype))
        ctx.mark_non_differentiable(*statistics)
        return out, *statistics

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        grad, (rows,), dtype = grad.contiguous(), ctx.saved_tensors, ctx.terms.dtype
        plain, products = np.sum(
            _run(norm.grad_sums, *rows.shape, grad, rows, ctx.terms, ctx.slope), 0
        )
        out = None
        if ctx.needs_input_grad[0]:
            taken = [plain / len(rows), products * ctx.inverse_spread**2 / len(rows)]
            terms, out = np.array([*ctx.terms, *taken], dtype), torch.empty_like(rows)
            _run(norm.grad_rows, *rows.shape, grad, rows, terms, ctx.slope, out)
        grad_weight, grad_bias = (
            torch.from_numpy(g.astype(dtype)) for g in (products * ctx.inverse_spread, plain)
        )
        return out, grad_weight, grad_bias, None, None


attention = _Attention.apply
batch_norm_act = _BatchNormAct.apply
encoded_moments = _EncodedMoments.apply
enhance = _Enhance.apply
gained_products = _GainedProducts.apply
encoded_softmax_pool = _EncodedSoftmaxPool.apply
narrow_linear = _NarrowLinear.apply
neighbour_sum = _NeighbourSum.apply
neighbour_max = _NeighbourMax.apply
gathered_moments = _GatheredMoments.apply
softmax_pool = _SoftmaxPool.apply
gate = _Gate.apply
