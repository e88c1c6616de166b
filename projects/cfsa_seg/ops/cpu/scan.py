"""One query's k nearest in a pool of candidates, with vectors and hardly a branch."""

from typing import NamedTuple

import numpy as np

from .simd import LANES, bits, count_bits, full, load, sqrt, store, store_selected, where
from .threads import borrowing, inlined

# A pool has room for this many points and this many more for each neighbour.
_POOL_POINTS, _POOL_POINTS_PER_NEIGHBOUR = 512, 32
_PADDING = 4 * LANES  # Whole vectors are read and written past the last candidate.
_MAX_TRIES = 5  # At a tight threshold. After them, any that lets k through will do.


class Found(NamedTuple):
    indices: np.ndarray  # (M, k)
    distances: np.ndarray  # (M, k)


class Pool(NamedTuple):
    xyz: np.ndarray  # (3, capacity + padding)
    rows: np.ndarray  # The support row of each candidate.
    capacity: int


class Scratch(NamedTuple):
    """Arrays as long as the pool. The shortlist is the candidates that pass the threshold."""

    squares: np.ndarray  # Each candidate's squared distance; in the end the shortlist's, sorted.
    listed_squares: np.ndarray
    listed_rows: np.ndarray
    ranks: np.ndarray  # How many of the shortlist are nearer than each.
    ties: np.ndarray  # How many of each rank have been placed.
    sorted_rows: np.ndarray


@inlined
def new_pool(k: int, like: np.ndarray) -> Pool:
    capacity = _POOL_POINTS + _POOL_POINTS_PER_NEIGHBOUR * k
    length = capacity + _PADDING
    return Pool(np.empty((3, length), like.dtype), np.empty(length, np.int32), capacity)


@inlined
def new_scratch(pool: Pool) -> Scratch:
    return Scratch(
        squares=np.empty_like(pool.xyz[0]),
        listed_squares=np.empty_like(pool.xyz[0]),
        listed_rows=np.empty_like(pool.rows),
        ranks=np.empty_like(pool.xyz[0]),
        ties=np.empty_like(pool.rows),
        sorted_rows=np.empty_like(pool.rows),
    )


@borrowing
def scan(
    point: tuple,
    guess: float,
    limit: float,
    pool: Pool,
    size: int,
    scratch: Scratch,
    found: Found,
    row: int,
) -> bool:
    """Write the k nearest of the pool's first `size`. False if fewer are within `limit`."""
    x, y, z = point
    k, stride = found.indices.shape[1], pool.xyz.shape[1]
    threshold, count = min(guess, limit), 0
    for i in range(0, size, LANES):
        dx = load(pool.xyz, i, LANES) - x
        dy = load(pool.xyz, stride + i, LANES) - y
        dz = load(pool.xyz, 2 * stride + i, LANES) - z
        squares = dx * dx + dy * dy + dz * dz
        store(scratch.squares, i, LANES, squares)
        count += count_bits(bits(squares <= threshold))

    # Find a threshold that lets k or a few more through: on a surface the count is linear in it.
    too_low, too_high, tries = 0.0, limit, 0
    while count < k or (count > k + LANES and tries < _MAX_TRIES):
        if count < k and threshold >= limit:
            return False
        if count < k:
            too_low = threshold
        else:
            too_high = threshold
        threshold *= (k + LANES / 2) / (count + 1)
        tries += 1
        if tries >= _MAX_TRIES or (threshold >= too_high and too_high == limit):
            threshold = too_high
        elif not too_low < threshold < too_high:
            threshold = (too_low + too_high) / 2
        count = 0
        for i in range(0, size, LANES):
            count += count_bits(bits(load(scratch.squares, i, LANES) <= threshold))

    listed = 0
    for i in range(0, size, LANES):
        squares = load(scratch.squares, i, LANES)
        near = squares <= threshold
        store_selected(scratch.listed_squares, listed, near, squares)
        store_selected(scratch.listed_rows, listed, near, load(pool.rows, i, LANES))
        listed += count_bits(bits(near))

    _sort_shortlist(scratch, count)
    for i in range(0, k, LANES):
        store(found.distances, row * k + i, k - i, sqrt(load(scratch.squares, i, LANES)))
    for j in range(np.uint64(k)):
        found.indices[np.uint64(row), j] = scratch.sorted_rows[j]
    return True


@inlined
def _sort_shortlist(scratch: Scratch, count: int) -> None:
    """A point's place is the number of nearer ones, and counting those needs no branch."""
    for i in range(0, count, 2 * LANES):
        left = load(scratch.listed_squares, i, LANES)
        right = load(scratch.listed_squares, i + LANES, LANES)
        left_rank, right_rank = full(scratch.ranks, 0), full(scratch.ranks, 0)
        for j in range(np.uint64(count)):
            square = scratch.listed_squares[j]
            left_rank = where(left > square, left_rank + 1, left_rank)
            right_rank = where(right > square, right_rank + 1, right_rank)
        store(scratch.ranks, i, LANES, left_rank)
        store(scratch.ranks, i + LANES, LANES, right_rank)
    for i in range(0, count, LANES):
        store(scratch.ties, i, LANES, full(scratch.ties, 0))
    for j in range(np.uint64(count)):
        rank = np.uint32(scratch.ranks[j])
        place = rank + np.uint32(scratch.ties[rank])  # Ties take the following places.
        scratch.ties[rank] += 1
        scratch.squares[place] = scratch.listed_squares[j]
        scratch.sorted_rows[place] = scratch.listed_rows[j]
