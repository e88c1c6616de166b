"""The kernels as differentiable functions of contiguous tensors, under their operators' names."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import Function, once_differentiable

from . import geometry, moments, pooling
from .blocks import block_count, launch_rows


def _over_lists(kernel: Any, lists: Tensor, width: int, *tensors: Tensor | None) -> None:
    """Run `kernel` over (N, K, ...) lists, which each give a row of `width` channels."""
    launch_rows(kernel, len(lists), width, *tensors, K=lists.shape[1])


def _pooled(rows: Tensor, lists: Tensor) -> Tensor:
    """Room for one row a list."""
    return rows.new_empty(len(lists), rows.shape[1])


def neighbour_offsets(xyz: Tensor, neighbours: Tensor) -> Tensor:
    out = xyz.new_empty(*neighbours.shape, 4)
    launch_rows(geometry.offsets_forward, len(xyz), neighbours.shape[1], xyz, neighbours, out)
    return out


def offset_products(xyz: Tensor, offsets: Tensor) -> Tensor:
    entries = 8 * 8  # Of g gᵀ.
    shares = xyz.new_empty(block_count(len(xyz), entries), 8, 8, dtype=torch.float64)
    _over_lists(geometry.products_forward, offsets, entries, xyz, offsets, shares)
    return shares.sum(0)


class _EncodedMoments(Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        _, offsets, weight, direction = inputs
        outs = _pooled(weight, offsets), _pooled(weight, offsets)
        _over_lists(moments.encoded_forward, offsets, len(direction), *inputs, *outs)
        ctx.save_for_backward(*inputs)
        return outs

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        _, offsets, weight, _ = inputs = ctx.saved_tensors
        width = weight.shape[1]
        shares = weight.new_empty(len(weight) + 1, block_count(len(offsets), width), width)
        _over_lists(moments.encoded_backward, offsets, width, *inputs, *grads, shares)
        grad = shares.sum(1)
        return None, None, grad[:-1], grad[-1]


class _GatheredMoments(Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        rows, neighbours, direction = inputs
        outs = _pooled(rows, neighbours), _pooled(rows, neighbours)
        _over_lists(moments.gathered_forward, neighbours, len(direction), *inputs, *outs)
        ctx.save_for_backward(*inputs)
        return outs

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None, Tensor]:
        rows, neighbours, _ = inputs = ctx.saved_tensors
        width, out = rows.shape[1], torch.zeros_like(rows)
        shares = rows.new_empty(block_count(len(neighbours), width), width)
        _over_lists(moments.gathered_backward, neighbours, width, *inputs, *grads, out, shares)
        return out, None, shares.sum(0)


class _NeighbourSum(Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, neighbours: Tensor) -> Tensor:
        out = _pooled(rows, neighbours)
        _over_lists(pooling.sum_forward, neighbours, out.shape[1], rows, neighbours, out)
        ctx.save_for_backward(neighbours)
        ctx.shape = rows.shape
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        (neighbours,), out = ctx.saved_tensors, grad.new_zeros(ctx.shape)
        _over_lists(pooling.sum_backward, neighbours, out.shape[1], grad, neighbours, out)
        return out, None


class _NeighbourMax(Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, neighbours: Tensor) -> Tensor:
        out = _pooled(rows, neighbours)
        winners = torch.empty_like(out, dtype=torch.int32) if rows.requires_grad else None
        _over_lists(pooling.max_forward, neighbours, out.shape[1], rows, neighbours, out, winners)
        ctx.save_for_backward(neighbours, winners)
        ctx.shape = rows.shape
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        (neighbours, winners), out = ctx.saved_tensors, grad.new_zeros(ctx.shape)
        _over_lists(pooling.max_backward, neighbours, out.shape[1], grad, neighbours, winners, out)
        return out, None


class _SoftmaxPool(Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        rows, _, neighbours = inputs
        out = _pooled(rows, neighbours)
        _over_lists(pooling.softmax_forward, neighbours, out.shape[1], *inputs, out)
        ctx.save_for_backward(*inputs)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        rows, scores, neighbours = inputs = ctx.saved_tensors
        outs = torch.zeros_like(rows), torch.zeros_like(scores)
        _over_lists(pooling.softmax_backward, neighbours, rows.shape[1], *inputs, grad, *outs)
        return *outs, None


class _Gate(Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, logits: Tensor, residual: Tensor) -> Tensor:
        out = torch.empty_like(values)
        launch_rows(pooling.gate_forward, len(out), out.shape[1], values, logits, residual, out)
        ctx.save_for_backward(values, logits)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        values, logits = ctx.saved_tensors
        outs = torch.empty_like(values), torch.empty_like(logits)
        launch_rows(pooling.gate_backward, len(grad), grad.shape[1], values, logits, grad, *outs)
        return *outs, grad


encoded_moments = _EncodedMoments.apply
gathered_moments = _GatheredMoments.apply
neighbour_sum = _NeighbourSum.apply
neighbour_max = _NeighbourMax.apply
softmax_pool = _SoftmaxPool.apply
gate = _Gate.apply
