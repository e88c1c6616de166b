"""A batch of clouds in cells of every size at once, with the cells around each from the rulebook.

A cell of level l is 2^l steps wide. The levels lie side by side along x, so one rulebook has all.
"""

import math
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .adjacency import MAX_RULEBOOK_VOLUME, adjacent_cells
from .cells import interleaved
from .cpu.sampling import CURVE_BITS as BITS

COARSEST = BITS - 1  # Two cells an axis, so all are adjacent.
_LAST_STEP = 2**BITS - 1
_MIN_EXTENT = 1e-12  # In a smaller cloud, squared distances of a step would vanish in float32.
_FRAME_SAMPLE, _FRAME_STRAYS = 1024, 4  # The grid leaves out this many at each end of each axis.
_FEW_POINTS = 8  # If no cell holds more, finer cells would save nothing.
_MANY_POINTS = 64  # If a cell holds more, finer ones are worth leaving the rulebook for.


class NestedCells(NamedTuple):
    """A point's *place* is its position once the samples are sorted and laid end to end."""

    steps: Tensor  # (B, 3, n) each point's position on the grid
    scale: Tensor  # (B, 1) steps in a unit of length
    places: Tensor  # (B, n)
    finest: int  # The first level.
    at_place: Tensor  # (levels, B * n) the cell of each place
    starts: Tensor  # (C,) each cell's first place
    stops: Tensor  # (C,)
    adjacent: Tensor  # (C, 27) cells, or -1


def nested_cells(xyz: Tensor) -> NestedCells:
    """Sort (B, n, 3) finite points, over `_MANY_POINTS` a sample. The host waits once."""
    batch, count, _ = xyz.shape
    steps, scale = _on_grid(xyz.mT.contiguous())
    keys, order = interleaved(steps).sort(dim=1, stable=True)
    rows = torch.arange(batch * count, device=xyz.device)
    places = torch.empty_like(order).scatter_(1, order, rows.view_as(order))

    # Two keys are in one cell of level l if they differ only in their last 3 l bits.
    levels = torch.arange(BITS, device=xyz.device)
    changes = F.pad(keys[:, 1:] ^ keys[:, :-1], (1, 0), value=8**BITS).flatten()
    opens_cell = changes >= 8 ** levels[:, None]
    closest = [(keys[:, n:] ^ keys[:, :-n]).amin()[None] for n in (_FEW_POINTS, _MANY_POINTS)]
    facts = torch.cat([*closest, steps.amax((0, 2)), opens_cell.sum(1)]).tolist()
    few, many, last_x, last_y, last_z, *cell_counts = facts

    def shape(finest: int) -> list[int]:
        width = sum(_width(last_x, level) for level in range(finest, BITS))
        return [batch, width, (last_y >> finest) + 1, (last_z >> finest) + 1]

    fitting = sum(math.prod(shape(level)) >= MAX_RULEBOOK_VOLUME for level in range(BITS))
    finest = max(_level_that_parts(few), min(fitting, _level_that_parts(many)))

    opened = opens_cell[finest:].flatten().cumsum(0)
    numbers = torch.arange(sum(cell_counts[finest:]) + 1, device=xyz.device)
    firsts = torch.searchsorted(opened, numbers, right=True)  # Unlike `nonzero`, with no wait.
    level, starts = finest + firsts[:-1] // len(rows), firsts[:-1] % len(rows)
    sample = starts // count
    x, y, z = (steps[sample, :, order.flatten()[starts]] >> level[:, None]).unbind(1)
    widths = _width(last_x, levels) * (levels >= finest)
    cells = torch.stack([sample, x + (widths.cumsum(0) - widths)[level], y, z], 1)
    adjacent = adjacent_cells(cells, shape(finest))
    at_place, stops = (opened - 1).view(-1, len(rows)), starts + firsts.diff()
    return NestedCells(steps, scale, places, finest, at_place, starts, stops, adjacent)


def _on_grid(axes: Tensor) -> tuple[Tensor, Tensor]:
    """Strays are moved onto the grid's faces, which takes no two points farther apart."""
    some = axes[..., :: max(axes.shape[2] // _FRAME_SAMPLE, 1)].sort(2).values
    low, high = some[..., _FRAME_STRAYS, None], some[..., -1 - _FRAME_STRAYS, None]
    scale = _LAST_STEP / (high - low).amax(1).clamp(min=_MIN_EXTENT)
    return ((axes.clamp(low, high) - low) * scale[:, None]).long(), scale


def _width(last_step: int, level: Any) -> Any:
    """A level's cells along x, and an empty one that parts it from the next level."""
    return (last_step >> level) + 2


def _level_that_parts(change: int) -> int:
    """The coarsest level at which keys that differ by `change` lie in different cells, or 0."""
    return max(change.bit_length() - 1, 0) // 3
