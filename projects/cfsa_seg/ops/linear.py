"""A linear layer on rows, through our own kernel or the faster of PyTorch's CPU libraries."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .cpu import functions
from .cpu.geometry import SLOPE
from .dispatch import autocasting, kernels_enabled

# oneDNN is up to twice as fast as MKL on AMD processors and on narrow layers, but compiles a
# routine for each new shape, which small products do not repay.
_MIN_PRODUCTS = 2_000_000
_MAX_NARROW_WEIGHTS = 256 * 256  # Our kernel needs them all in the second-level cache.
_MAX_NARROW_LEARNT = 64 * 64  # In training it wins only where memory is the limit.


def linear(
    rows: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    act: bool = False,
    plus: Tensor | None = None,
) -> Tensor:
    """`F.linear` of (N, C) rows, to which the rows `plus` are added, then LeakyReLU if `act`."""
    is_ours = (
        rows.is_cpu and rows.dtype == torch.float32 and kernels_enabled() and not autocasting()
    )
    is_predicting = not torch.is_grad_enabled()
    if is_ours and is_predicting and weight.numel() <= _MAX_NARROW_WEIGHTS:
        return functions.narrow_product(rows, weight, bias, SLOPE if act else 1.0, plus)
    is_large = is_ours and len(rows) * weight.numel() >= _MIN_PRODUCTS
    if is_large and weight.numel() <= _MAX_NARROW_LEARNT:
        out = functions.narrow_linear(rows, weight, bias)
    elif not (is_large and _suits_onednn(is_predicting)):
        out = F.linear(rows, weight, bias)
    elif is_predicting and plus is None:
        return _product(rows, weight, bias, act)
    else:
        out = _OneDNNLinear.apply(rows, weight, bias)
    if plus is not None:
        out = out + plus
    return F.leaky_relu_(out, SLOPE) if act else out


def _suits_onednn(is_predicting: bool) -> bool:
    """With AVX2, MKL is as fast on wide layers, and its gradient needs no transposed copy."""
    has_avx2_only = torch.backends.cpu.get_cpu_capability() == 'AVX2'
    return torch.backends.mkldnn.is_available() and (is_predicting or not has_avx2_only)


def _product(rows: Tensor, weight: Tensor, bias: Tensor | None = None, act: bool = False) -> Tensor:
    after = ('leaky_relu', [SLOPE]) if act else ('none', [])
    return torch.ops.mkldnn._linear_pointwise(rows, weight.contiguous(), bias, *after, '')


def _weight_grad(grad: Tensor, rows: Tensor, weight: Tensor) -> Tensor:
    """gradᵀ rows. oneDNN offers this product only as a 1 x 1 convolution's gradient."""
    grad_image, image = (x.contiguous()[None, :, None].permute(0, 3, 1, 2) for x in (grad, rows))
    _, grad_weight, _ = torch.ops.aten.convolution_backward(
        grad_image,
        image,
        weight[..., None, None],
        bias_sizes=None,
        stride=[1, 1],
        padding=[0, 0],
        dilation=[1, 1],
        transposed=False,
        output_padding=[0, 0],
        groups=1,
        output_mask=[False, True, False],
    )
    return grad_weight.view(weight.shape)


class _OneDNNLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return _product(rows, weight, bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = ctx.saved_tensors
        needs_rows, needs_weight, needs_bias = ctx.needs_input_grad
        return (
            _product(grad, weight.T) if needs_rows else None,
            _weight_grad(grad, rows, weight) if needs_weight else None,
            grad.sum(0) if needs_bias else None,
        )
