"""The kernel of `cfsa_seg.ops.edges`. Lanes are channels."""

import numpy as np

from .simd import LANES, item, load, maximum, store
from .threads import kernel

Array = np.ndarray


@kernel
def add_edges(
    first: int,
    last: int,
    rows: Array,
    projected: Array,
    neighbours: Array,
    scale: Array,
    shift: Array,
    out: Array,
) -> None:
    width, count = rows.shape[1], neighbours.shape[1]
    for i in range(first, last):
        for c in range(0, width, LANES):
            at, lanes = i * width + c, width - c
            best = load(projected, item(neighbours, i * count) * width + c, lanes)
            for j in range(i * count + 1, (i + 1) * count):
                best = maximum(load(projected, item(neighbours, j) * width + c, lanes), best)
            edges = (best - load(projected, at, lanes)) * load(scale, c, lanes)
            store(out, at, lanes, load(rows, at, lanes) + edges + load(shift, c, lanes))
