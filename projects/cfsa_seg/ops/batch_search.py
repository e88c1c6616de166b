"""Exact neighbour search of a whole batch on spconv's rulebook, in device-neutral PyTorch.

Any k points bound a query's k-th distance, and those beside it along a Z-order curve bound it well.
In cells at least that wide, its neighbours all lie in the 27 around it. So each query takes the
level of cells that suits it, and none needs a second pass. The host waits twice: for the number of
cells, and for the numbers of candidates.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .adjacency import ADJACENT, OWN_CELL
from .nested_cells import COARSEST, NestedCells, nested_cells

_SMALL_CLOUD = 4096  # Up to here every pair is compared, which needs no wait.
_WINDOW, _MIN_WINDOW = 3, 16  # The bound comes from this many times k points, and at least so many.
_MARGIN, _MARGIN_STEPS = 1.001, 2  # For rounding, and for the √3 steps that flooring can add.
_MAX_PAIRS = 1 << 24  # Compared at once. Their tensors take about 700 MB.
_MIN_PAIRS = 1 << 21  # With fewer, launching the kernels costs more than padding does.


class Runs(NamedTuple):
    """Each query's candidates, as (Q, 27) runs of the sorted support points."""

    starts: Tensor
    sizes: Tensor


def batch_search(support: Tensor, query: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """(B, M, k) indices and distances of (B, M, 3) queries in (B, N, 3) finite points, k <= N."""
    batch, count, _ = support.shape
    window = max(_WINDOW * k, _MIN_WINDOW)
    if count <= max(_SMALL_CLOUD, window):
        return _compare_all(support, query, k)

    # Queries are sorted with the support points, as the rulebook knows only occupied cells.
    cells = nested_cells(support if query is support else torch.cat([support, query], 1))
    is_support = torch.zeros_like(cells.places).flatten()
    is_support.index_fill_(0, cells.places[:, :count].flatten(), 1)
    before = F.pad(is_support.cumsum(0), (1, 0))  # The support points before each place.
    ranks = before[cells.places[:, :count]].flatten()
    rows = torch.empty_like(ranks).scatter_(0, ranks, _count_to(len(ranks), ranks))
    points, asked = support.flatten(0, 1).T[:, rows], query.flatten(0, 1).T

    first = _count_to(batch, ranks)[:, None] * count
    homes = before[cells.places[:, -query.shape[1] :]]
    starts = (homes - window // 2).clamp(first, first + count - window).view(-1, 1)
    beside = _squares(asked, points[:, starts + _count_to(window, ranks)])
    bounds = _least(beside, k)[0][:, -1:].sqrt()

    runs = _runs_within(bounds.view(batch, -1), cells, before)
    # A query in a pile of equal points has its answer, and must not meet the whole pile.
    only_window = (_count_to(ADJACENT, ranks) == OWN_CELL) * window
    runs = Runs(runs.starts.where(bounds > 0, starts), runs.sizes.where(bounds > 0, only_window))
    squares, found = _nearest_in_runs(asked, points, runs, k)
    return (rows[found] % count).view(batch, -1, k), squares.sqrt().view(batch, -1, k)


def _compare_all(support: Tensor, query: Tensor, k: int) -> tuple[Tensor, Tensor]:
    points = support.movedim(2, 0).contiguous()[:, :, None]
    parts = query.movedim(2, 0).contiguous().split(max(_MAX_PAIRS // points[0].numel(), 1), 2)
    squares, indices = zip(*(_least(_squares(part, points), k) for part in parts))
    return torch.cat(indices, 1), torch.cat(squares, 1).sqrt()


def _runs_within(bounds: Tensor, cells: NestedCells, before: Tensor) -> Runs:
    """The points of the cells that come within each query's bound, of which there are (B, M)."""
    queries = slice(-bounds.shape[1], None)
    reach = (bounds * cells.scale * _MARGIN + _MARGIN_STEPS).flatten()
    level = reach.log2().ceil().clamp(cells.finest, COARSEST).long()
    own = cells.at_place[level - cells.finest, cells.places[:, queries].flatten()]

    edge = 2**level
    inside = cells.steps[..., queries].transpose(0, 1).flatten(1) % edge
    gaps = torch.stack([inside + 1, torch.zeros_like(inside), edge - inside], 2)
    x, y, z = gaps.to(reach.dtype).square()  # Each (Q, 3): to the lower, own and upper cell.
    squares = (x[:, :, None, None] + y[:, None, :, None] + z[:, None, None, :]).flatten(1)
    near = cells.adjacent[own]
    is_needed = (near >= 0) & (squares <= reach.square()[:, None])
    starts = before[cells.starts]
    return Runs(starts[near], (before[cells.stops] - starts)[near] * is_needed)


def _nearest_in_runs(asked: Tensor, points: Tensor, runs: Runs, k: int) -> tuple[Tensor, Tensor]:
    """(Q, k) squared distances and ranks. Queries with like numbers of candidates go together."""
    ends = runs.sizes.cumsum(1)
    shifts = runs.starts - (ends - runs.sizes)  # From a candidate's slot to its rank.
    totals, order = ends[:, -1].sort(stable=True)
    squares, found = asked.new_empty(len(order), k), order.new_empty(len(order), k)
    for part, width in _parts(totals.numpy(force=True)):
        queries = order[part]
        slots = _count_to(width, order).minimum(totals[part, None] - 1)
        ranks = shifts[queries].gather(1, torch.searchsorted(ends[queries], slots, right=True))
        ranks += slots
        pairs = _squares(asked[:, queries], points[:, ranks])
        pairs.masked_fill_(_count_to(width, order) >= totals[part, None], torch.inf)
        least, chosen = _least(pairs, k)
        squares.index_copy_(0, queries, least)
        found.index_copy_(0, queries, ranks.gather(1, chosen))
    return squares, found


def _parts(totals: np.ndarray) -> Iterator[tuple[slice, int]]:
    """Cut rising totals into parts, each to be padded to its largest."""
    stop = len(totals)
    while stop:
        width = int(totals[stop - 1])
        over_half = stop - int(totals.searchsorted(width // 2, 'right'))
        size = min(max(over_half, _MIN_PAIRS // width), max(_MAX_PAIRS // width, 1), stop)
        yield slice(stop - size, stop), width
        stop -= size


def _squares(asked: Tensor, candidates: Tensor) -> Tensor:
    """From (3, ...) queries to their (3, ..., W) candidates."""
    # Differences, since the matrix-product form of cdist cancels far from the origin.
    return (candidates - asked[..., None]).square_().sum(0)


def _least(squares: Tensor, k: int) -> tuple[Tensor, Tensor]:
    # `min` reads the values once, where a GPU's `topk` makes several passes.
    return squares.min(-1, keepdim=True) if k == 1 else squares.topk(k, largest=False)


def _count_to(stop: int, like: Tensor) -> Tensor:
    return torch.arange(stop, device=like.device)
