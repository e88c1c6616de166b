"""The kernel of `cfsa_seg.ops.linear`, for narrow layers in prediction. Lanes are outputs."""

import numpy as np

from .simd import LANES, aligned, item, load, maximum, store
from .threads import inlined, kernel

Array = np.ndarray

_ROWS = 6  # At once. Their sums, a weight and an input fill the 16 registers of AVX2.


@inlined
def _panels(weight: Array) -> Array:
    """For each LANES outputs, one vector of weights for each input."""
    width, depth = weight.shape
    panels = aligned((width + LANES) * depth, weight)
    panels[:] = 0
    for c in range(width):
        start = np.uint64((c - c % LANES) * depth + c % LANES)
        for k in range(np.uint64(depth)):
            panels[start + k * np.uint64(LANES)] = weight[c, k]
    return panels


@kernel
def linear_forward(
    first: int,
    last: int,
    rows: Array,
    weight: Array,
    bias: Array,
    plus: Array,
    slope: float,
    out: Array,
) -> None:
    """`plus` may be empty, or have gaps between its rows."""
    (width, depth), panels = weight.shape, _panels(weight)
    plus_step, end = plus.strides[0] // plus.itemsize, last - 1
    for i in range(first, last, _ROWS):
        # Past the end, the last row is computed again.
        tile = (
            i,
            min(i + 1, end),
            min(i + 2, end),
            min(i + 3, end),
            min(i + 4, end),
            min(i + 5, end),
        )
        for c in range(0, width, LANES):
            s0 = s1 = s2 = s3 = s4 = s5 = load(bias, c, width - c)
            for k in range(depth):
                weights = load(panels, c * depth + k * LANES, LANES)
                s0 += weights * item(rows, tile[0] * depth + k)
                s1 += weights * item(rows, tile[1] * depth + k)
                s2 += weights * item(rows, tile[2] * depth + k)
                s3 += weights * item(rows, tile[3] * depth + k)
                s4 += weights * item(rows, tile[4] * depth + k)
                s5 += weights * item(rows, tile[5] * depth + k)
            sums = s0, s1, s2, s3, s4, s5
            for j in range(_ROWS):
                result = sums[j]
                if len(plus):
                    result += load(plus, tile[j] * plus_step + c, width - c)
                store(out, tile[j] * width + c, width - c, maximum(result, result * slope))
