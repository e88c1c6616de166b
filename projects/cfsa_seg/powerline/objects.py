"""From the points near the wires to trees, buildings and other objects."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from . import codes
from .clusters import close_pairs, components, voxel_keys
from .grid import Cell, blocks_of, cells_near, groups_of
from .nearness import VOXEL, WIRE_NOISE, Hardware, Nearness, Voxels
from .store import Store

_LINK = 2.5  # Between the points of one object.
_CROWN = 3.0  # A tree's top is the highest point this near, in plan.
_WIDEST = 6.0  # No part of a tree is farther than this from a row that is at least as near.
_SAME_ROOF = 0.5  # In height.
_LOW = 2.5  # Lower growth is reported by the patch.
_MOSTLY_TOWER = 0.7
_FEW = 8  # Voxels.
_STAY = 8.0  # From its pole's arms.
_POST = 1.2  # From its axis, with a transformer and the error in its position.
_ARM_END = 3.0
_SPIRE = 4.0  # A narrow crown may have no point for twice this far down.
_THIN = 0.35  # The spread of a stay or a wire about its own axis.


@dataclass(frozen=True)
class Obstacle:
    nearest: Voxels  # One row: its nearest point.
    code: int
    points: int
    is_stray: bool  # It is small or thin, and hangs in the air: a bird, or a wire that was missed.


def find_obstacles(store: Store, hardware: Hardware, clearance: float) -> Iterator[Obstacle]:
    nearness = Nearness(store, hardware, clearance)
    cells = set(nearness.index.by_cell)
    loaded: dict[Cell, Voxels] = {}  # Kept for the next block, which shares some cells.
    for block in blocks_of(cells, side=4):
        window = sorted(cells.intersection(block.cells(margin=1)))
        loaded = {cell: loaded.get(cell) or nearness.voxels(cell) for cell in window}
        voxels = Voxels.join(list(loaded.values()))
        for own, is_stray in _objects(voxels, store, hardware):
            nearest = own[own.distances.argmin(keepdims=True)]
            if nearest.distances[0] < clearance and block.contains(nearest.xyz[0]):
                code = _commonest(own.codes[own.counts > 0])
                yield Obstacle(nearest, code, int(own.counts.sum()), is_stray)


def _objects(voxels: Voxels, store: Store, hardware: Hardware) -> Iterator[tuple[Voxels, bool]]:
    """Each object's voxels, and whether it is a stray."""
    is_ground = np.isin(voxels.codes, codes.GROUND)
    for patch in _connected(voxels[is_ground]):
        yield patch, False
    clumps = [clump for clump in _connected(voxels[~is_ground]) if clump.counts.any()]
    xyz = np.vstack([np.empty((0, 3)), *(clump.xyz for clump in clumps)])
    _, first, column = np.unique(voxel_keys(xyz[:, :2], VOXEL), True, True)
    grounds = store.ground.elevation(xyz[first])[column]
    for clump, below in zip(clumps, np.split(grounds, np.cumsum([len(one.xyz) for one in clumps]))):
        if clump.in_tower.mean() > _MOSTLY_TOWER and not _is_crown_by_tower(clump, store, hardware):
            continue
        # A tree by a pole is measured without the pole's own mislabelled points.
        if clump.counts[~clump.in_tower].any():
            own_code = _commonest(clump.codes[~clump.in_tower])
            is_own = ~clump.in_tower | (clump.codes == own_code)
            clump, below = clump[is_own], below[is_own]
        heights = np.nan_to_num(clump.xyz[:, 2] - below, nan=np.inf)
        if len(clump.xyz) <= _FEW and clump.distances.max() < WIRE_NOISE:
            continue
        if _is_stray(clump, heights, store, hardware):
            yield clump, True
        else:
            for members in groups_of(_split(clump, heights)):
                part = clump[members]
                is_wire = np.isin(part.codes, codes.WIRES).mean() > 0.5
                yield part, is_wire or _is_fitting(part, hardware)


def _is_crown_by_tower(clump: Voxels, store: Store, hardware: Hardware) -> bool:
    """A jumper hangs in the air, but a tree under a tower's arms goes on downwards."""
    lowest = clump.xyz[[clump.xyz[:, 2].argmin()]]
    (cell,) = cells_near(lowest, 0)
    if not all(tower.is_clear_of(lowest[0]) for tower in hardware.towers.near(cell)):
        return False
    return bool(store.in_foliage(lowest - (0, 0, _LINK + 0.1), _LINK)[0])


def _is_fitting(part: Voxels, hardware: Hardware) -> bool:
    """Whether all of it that is within the clearance is a few points on a pole or a mast."""
    near = part[part.counts > 0]
    if not (0 < len(near.xyz) <= _FEW and near.in_tower.all()):
        return False
    return all(hardware.towers.any_within(place, _POST, with_arms=False) for place in near.xyz)


def _commonest(values: np.ndarray) -> int:
    found, counts = np.unique(values, return_counts=True)
    return int(found[counts.argmax()])


def _connected(voxels: Voxels) -> list[Voxels]:
    groups = components(len(voxels.xyz), close_pairs(voxels.xyz, _LINK))
    return [voxels[members] for members in groups_of(groups)]


def _is_stray(clump: Voxels, heights: np.ndarray, store: Store, hardware: Hardware) -> bool:
    count = len(clump.xyz)
    spreads = np.linalg.svd(clump.xyz - clump.xyz.mean(axis=0), compute_uv=False) / np.sqrt(count)
    is_thin = count <= 2 or spreads[1] < _THIN
    is_line_part = np.isin(clump.codes, codes.LINE_PARTS).mean() > 0.5
    if np.isin(clump.codes, codes.WIRES).mean() > 0.5:
        return True
    if is_line_part and hardware.towers.any_within(clump.xyz[0], _STAY if is_thin else _ARM_END):
        return True
    # A piece of a wire that was missed runs along the fitted ones.
    is_wisp = is_thin and np.ptp(clump.distances) < 1.5 and heights.min() > _LOW
    if not (is_wisp or (is_line_part and count <= _FEW)):
        return False
    # But the tip of a tree or a roof, all else of which is far from the wires, stands on the rest.
    lowest = clump.xyz[clump.xyz[:, 2].argmin()]
    is_upright = np.ptp(clump.xyz[:, 2]) > np.ptp(clump.xyz[:, :2], axis=0).max() / 2
    depths = [0, _SPIRE, 2 * _SPIRE] if is_upright else [0]
    return not store.are_propped(lowest - np.outer(depths, (0, 0, 1))).any()


def _split(clump: Voxels, heights: np.ndarray) -> np.ndarray:
    """Number the buildings, the patches of low growth and the trees in a clump."""
    count = len(clump.xyz)
    pairs = close_pairs(clump.xyz, _LINK)
    # A few points of a crown are often labelled building, and the other way round.
    vote = np.where(np.isin(clump.codes, codes.BUILT), 1, -1)
    is_built = vote + np.bincount(pairs.ravel(), vote[pairs[:, ::-1]].ravel(), count) > 0
    walls = pairs[is_built[pairs].all(axis=1)]
    others = np.flatnonzero(~is_built)
    links, is_tall = _crowns(clump.xyz[others], heights[others])
    objects = components(count, np.concatenate([walls, others[links]]))
    is_crown = np.isin(np.arange(count), others[is_tall])
    farther = np.where(np.greater(*clump.distances[pairs.T]), *pairs.T)
    is_tip = np.bincount(farther[np.equal(*objects[pairs.T])], minlength=count) == 0
    _split_wide(clump, objects, is_crown, is_tip)
    return objects


def _crowns(xyz: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of voxels that are of one crown or one low patch, and which voxels are of crowns."""
    from_top = np.argsort(-xyz[:, 2])
    keys = voxel_keys(xyz[from_top, :2], VOXEL)
    _, first, column = np.unique(keys, return_index=True, return_inverse=True)
    top_of = np.empty(len(xyz), int)
    top_of[from_top] = from_top[first[column]]
    tops = from_top[np.sort(first)]  # Still the highest first.
    is_low = heights[tops] < _LOW
    higher, lower = np.sort(close_pairs(xyz[tops, :2], _CROWN), axis=1).T
    highest_near = np.arange(len(tops))
    np.minimum.at(highest_near, lower[~is_low[lower]], higher[~is_low[lower]])
    links = [
        np.column_stack([np.arange(len(xyz)), top_of]),
        np.column_stack([tops, tops[highest_near]]),
        np.column_stack([tops[higher], tops[lower]])[is_low[higher] & is_low[lower]],
    ]
    return np.concatenate(links), heights[top_of] >= _LOW


def _split_wide(
    clump: Voxels, objects: np.ndarray, is_crown: np.ndarray, is_tip: np.ndarray
) -> None:
    """Neighbours merge. Give a number of its own, in `objects`, to what is far from any row.

    That is any part of a crown, and each tip of a roof or of low growth that points at a wire.
    """
    order = np.flatnonzero((clump.counts > 0) & (is_crown | is_tip))
    order = order[np.argsort(clump.distances[order], kind='stable')]
    xyz, distances, is_crown = clump.xyz[order], clump.distances[order], is_crown[order]
    is_covered = np.zeros(len(order), bool)

    def covered_by(index: int) -> np.ndarray:
        x, y, z = (xyz - xyz[index]).T
        is_level = ~is_crown & (np.abs(z) < _SAME_ROOF)
        return (is_level | (np.hypot(x, y) < _WIDEST)) & (distances >= distances[index])

    for nearest in np.unique(objects[order], return_index=True)[1]:
        is_covered |= covered_by(nearest)
    while not is_covered.all():
        first = int(is_covered.argmin())
        new = covered_by(first) & ~is_covered
        own = objects == objects[order[first]]
        own &= np.hypot(*(clump.xyz - xyz[first])[:, :2].T) < _WIDEST
        own &= clump.distances >= distances[first]
        own[order[is_covered]] = False
        own[order[new]] = True
        objects[own] = objects.max() + 1
        is_covered |= new
