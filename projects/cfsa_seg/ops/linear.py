"""A linear layer on rows, through the faster of PyTorch's two CPU matrix libraries."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .cpu.geometry import SLOPE
from .dispatch import autocasting, kernels_enabled

# oneDNN is up to twice as fast as MKL on AMD processors and on narrow layers, but compiles a
# routine for each new shape, which small products do not repay.
_MIN_PRODUCTS = 2_000_000


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None, act: bool = False) -> Tensor:
    """`F.linear` of (N, C) rows, followed by LeakyReLU if `act`."""
    if not (
        rows.is_cpu
        and rows.dtype == torch.float32
        and len(rows) * weight.numel() >= _MIN_PRODUCTS
        and torch.backends.mkldnn.is_available()
        and kernels_enabled()
        and not autocasting()
    ):
        out = F.linear(rows, weight, bias)
    elif torch.is_grad_enabled():
        out = _OneDNNLinear.apply(rows, weight, bias)
    else:
        return _product(rows, weight, bias, act)
    return F.leaky_relu_(out, SLOPE) if act else out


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
