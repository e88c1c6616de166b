"""The Z-order curve, along which the points of a cell of any size are one run."""

from torch import Tensor

BITS = 16  # Of each axis, in a key.
# Each step moves the upper half of every group of bits up, until two zeros follow each bit.
_SPREADS = ((16, 0xFF0000FF), (8, 0x00F00F00F00F), (4, 0x0C30C30C30C3), (2, 0x249249249249))


def interleaved(steps: Tensor) -> Tensor:
    """The (B, n) keys of (B, 3, n) whole coordinates below 2^BITS."""
    for shift, mask in _SPREADS:
        steps = (steps | steps << shift) & mask
    return steps[:, 2] << 2 | steps[:, 1] << 1 | steps[:, 0]
