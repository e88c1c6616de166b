"""Kernels of `cfsa_seg.ops.geometry`. Lanes are channels.

As in g = [offset, p_i, 1], rows 0-3 of a weight are for the offset, 4-6 for p_i and 7 for the 1.
"""

from typing import Any

import numpy as np

from .simd import LANES, add_to, aligned, full, item, load, maximum, store, total, where
from .threads import inlined, kernel

SLOPE = 0.2  # Of every LeakyReLU in the network.
Array = np.ndarray


@kernel
def offsets_forward(first: int, last: int, xyz: Array, neighbours: Array, out: Array) -> None:
    for i in range(np.uint64(first), np.uint64(last)):
        x, y, z = xyz[i, 0], xyz[i, 1], xyz[i, 2]
        for j in range(np.uint64(neighbours.shape[1])):
            row = np.uint64(neighbours[i, j])
            dx, dy, dz = x - xyz[row, 0], y - xyz[row, 1], z - xyz[row, 2]
            out[i, j, 0], out[i, j, 1], out[i, j, 2] = dx, dy, dz
            out[i, j, 3] = np.sqrt(dx * dx + dy * dy + dz * dz)


@kernel
def products_forward(first: int, last: int, xyz: Array, offsets: Array) -> Array:
    """(8, 8): these points' sum of g gᵀ. Only the offset's part of g varies over the neighbours."""
    count = offsets.shape[1]
    products, row = np.zeros((8, 8)), np.ones(8)
    for i in range(first, last):
        # a to d are the sums of x, y, z and r, and ab is that of x * y.
        a = b = c = d = aa = ab = ac = ad = bb = bc = bd = cc = cd = dd = np.float64(0)
        for j in range(np.uint64(count)):
            x, y = np.float64(offsets[i, j, 0]), np.float64(offsets[i, j, 1])
            z, r = np.float64(offsets[i, j, 2]), np.float64(offsets[i, j, 3])
            a, b, c, d = a + x, b + y, c + z, d + r
            aa, ab, ac, ad = aa + x * x, ab + x * y, ac + x * z, ad + x * r
            bb, bc, bd = bb + y * y, bc + y * z, bd + y * r
            cc, cd, dd = cc + z * z, cd + z * r, dd + r * r
        upper = (aa, ab, ac, ad, 0.0, bb, bc, bd, 0.0, 0.0, cc, cd, 0.0, 0.0, 0.0, dd)
        row[0], row[1], row[2], row[3] = a, b, c, d
        row[4], row[5], row[6], row[7] = (
            count * np.float64(xyz[i, 0]),
            count * np.float64(xyz[i, 1]),
            count * np.float64(xyz[i, 2]),
            count,
        )
        for m in range(16):
            products[m // 4, m % 4] += upper[m]
        for m in range(8):
            for n in range(4, 8):
                products[m, n] += row[m] * row[n] / count
    return np.triu(products) + np.triu(products, 1).T


@inlined
def _encode(i: int, c: int, xyz: Array, offsets: Array, weight: Array, encoded: Array) -> None:
    """Store channels c to c + LANES of point i's K encodings, as K vectors."""
    width, count = weight.shape[1], offsets.shape[1]
    lanes = width - c
    shared = load(weight, 7 * width + c, lanes)
    for axis in range(3):
        shared += load(weight, (4 + axis) * width + c, lanes) * xyz[i, axis]
    wx, wy = load(weight, c, lanes), load(weight, width + c, lanes)
    wz, wd = load(weight, 2 * width + c, lanes), load(weight, 3 * width + c, lanes)
    for j in range(count):
        at = 4 * (i * count + j)
        r = shared + wx * item(offsets, at) + wy * item(offsets, at + 1)
        r = r + wz * item(offsets, at + 2) + wd * item(offsets, at + 3)
        store(encoded, c * count + j * LANES, LANES, maximum(r, r * SLOPE))


@inlined
def _dot(encoded: Array, count: int, j: int, vectors: Array, offset: int, width: int) -> Any:
    """Neighbour j's encoding times the row of `vectors` at `offset`."""
    products = load(encoded, j * LANES, LANES) * load(vectors, offset, width)
    for c in range(LANES, width, LANES):
        products += load(encoded, c * count + j * LANES, LANES) * load(
            vectors, offset + c, width - c
        )
    return total(products)


@kernel
def moments_forward(
    first: int,
    last: int,
    xyz: Array,
    offsets: Array,
    weight: Array,
    direction: Array,
    sums: Array,
    weighted: Array,
) -> None:
    width, count = weight.shape[1], offsets.shape[1]
    encoded = aligned((width + LANES) * count, weight)
    along = np.empty(count, weight.dtype)
    for i in range(first, last):
        for c in range(0, width, LANES):
            _encode(i, c, xyz, offsets, weight, encoded)
        for j in range(count):
            along[np.uint64(j)] = _dot(encoded, count, j, direction, 0, width)
        for c in range(0, width, LANES):
            first_moment, second_moment = full(weight, 0), full(weight, 0)
            for j in range(count):
                r = load(encoded, c * count + j * LANES, LANES)
                first_moment += r
                second_moment += r * item(along, j)
            store(sums, i * width + c, width - c, first_moment)
            store(weighted, i * width + c, width - c, second_moment)


@kernel
def moments_backward(
    first: int,
    last: int,
    xyz: Array,
    offsets: Array,
    weight: Array,
    direction: Array,
    grad_sums: Array,
    grad_weighted: Array,
) -> Array:
    """(9, C): these points' share of the gradient of the weight, and of the direction."""
    width, count = weight.shape[1], offsets.shape[1]
    encoded = aligned((width + LANES) * count, weight)
    along, grad_along = np.empty(count, weight.dtype), np.empty(count, weight.dtype)
    padded = -(-width // LANES) * LANES
    grads = np.zeros((9, padded), weight.dtype)
    for i in range(first, last):
        for c in range(0, width, LANES):
            _encode(i, c, xyz, offsets, weight, encoded)
        for j in range(count):
            along[np.uint64(j)] = _dot(encoded, count, j, direction, 0, width)
            grad_along[np.uint64(j)] = _dot(encoded, count, j, grad_weighted, i * width, width)
        for c in range(0, width, LANES):
            u = load(direction, c, width - c)
            from_sum = load(grad_sums, i * width + c, width - c)
            from_weighted = load(grad_weighted, i * width + c, width - c)
            gx = gy = gz = gd = shared = gu = full(weight, 0)
            for j in range(count):
                r = load(encoded, c * count + j * LANES, LANES)
                gu += r * item(grad_along, j)
                g = from_sum + from_weighted * item(along, j) + u * item(grad_along, j)
                g = where(r > 0, g, g * SLOPE)
                at = 4 * (i * count + j)
                gx += g * item(offsets, at)
                gy += g * item(offsets, at + 1)
                gz += g * item(offsets, at + 2)
                gd += g * item(offsets, at + 3)
                shared += g
            parts = (
                gx,
                gy,
                gz,
                gd,
                shared * xyz[i, 0],
                shared * xyz[i, 1],
                shared * xyz[i, 2],
                shared,
                gu,
            )
            for row in range(9):
                add_to(grads, row * padded + c, LANES, parts[row])
    return grads[:, :width]
