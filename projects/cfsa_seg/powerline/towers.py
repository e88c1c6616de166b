"""Finding towers and poles: whatever holds wires up. Tower points that hold none are no tower."""

from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from .anchors import OVERSHOOT, Anchor, Hold, find_anchors
from .catenary import Frame
from .centres import find_centre
from .clusters import close_pairs, linked
from .grid import Points, cells_near, groups_of
from .ground import Ground
from .store import Store
from .strands import Strand, StrandIndex
from .supports import SLACK, TALLEST_POLE, Support

# Proportions that towers keep within, as shares of their height.
_HALF_BASE = 0.14
_HALF_NECK = 0.05
_PHASES_APART = 0.55
_LONGEST_ARM = 0.5
_PEAK = 1.4  # Of the highest wire's height, where nothing but its shape shows it.
_HIGHEST_PEAK = 1.7  # This one of the highest wire's height: the shield wires may be missed.

_WIDEST = 30.0
_ONE_WIRE = 0.35
_LEAST_PASS = 4.0
_SLENDER = 1.2  # A pole's extent along the line.
_POLE_TOP = 2.5  # Above its highest wire.
_LOWEST_TOWER = 12.0
_SAME_PLACE = 2.5
_SAME_LINE = np.cos(np.radians(10))
_FLAT = 1.3
_SHARP = 0.07  # Radians.
_CLEAR = 2.0  # Round a tower that only its own points show.
_LEAST_HEIGHT = 3.5
_SHORTEST_SPAN = 22.0  # To a pole that only its wires show.


def find_supports(strands: list[Strand], structures: list[Points], store: Store) -> list[Support]:
    anchors = find_anchors(strands, structures)
    if not anchors:
        return []
    index, supports = StrandIndex(strands, _WIDEST), []
    for members in groups_of(_by_tower(anchors, structures, store.ground)):
        own = _of_one_line([anchors[i] for i in members])
        numbers = sorted({anchor.structure for anchor in own if anchor.structure is not None})
        support = _measure(own, Points.join(structures[i] for i in numbers).xyz, store.ground)
        if _is_tower(support, own, index, store):
            supports.append(support)
    # Ill-fitted scraps of wire round a tower meet in kinks of their own.
    feet = [support.frame.origin[:2] for support in supports]
    lesser = set()
    for i, j in close_pairs(np.reshape(feet, (-1, 2)), _SHORTEST_SPAN):
        weak, strong = sorted((i, j), key=lambda k: (supports[k].stands, len(supports[k].courses)))
        local = supports[strong].frame.to_local(supports[weak].frame.origin)
        is_scrap = not supports[weak].stands and abs(local[1]) < supports[strong].wire_reach + 1.5
        is_scrap &= supports[strong].carries(supports[weak].courses[0], 0)
        if is_scrap or np.hypot(*local[:2]) < _SAME_PLACE:
            lesser.add(weak)
    return [support for number, support in enumerate(supports) if number not in lesser]


def _by_tower(anchors: list[Anchor], structures: list[Points], ground: Ground) -> np.ndarray:
    """Number the anchors' towers. The nearest are joined first, but never two standing bodies."""
    positions = np.array([anchor.position for anchor in anchors])
    feet = ground.elevation(positions)
    heights = np.nan_to_num(positions[:, 2] - feet, nan=10)
    bodies = {}  # By the anchor that stands for a tower.
    for number, anchor in enumerate(anchors):
        if anchor.structure is not None:
            z = structures[anchor.structure].xyz[:, 2] - (anchor.position[2] - heights[number])
            if z.min() < 0.4 * heights[number] and z.max() > heights[number] - 1.5:
                bodies[number] = anchor.structure
    pairs = close_pairs(positions[:, :2], _WIDEST)
    pairs = pairs[np.argsort(np.linalg.norm(np.subtract(*positions[pairs.T]), axis=1))]
    towers = DisjointSet(range(len(anchors)))
    for i, j in pairs.tolist():
        found = {bodies[root] for root in (towers[i], towers[j]) if root in bodies}
        is_open = len(found) < 2 and not towers.connected(i, j)
        if is_open and _same_tower(anchors[i], anchors[j], heights[i], heights[j]):
            towers.merge(i, j)
            if found:
                bodies[towers[i]] = found.pop()
    return np.array([towers[number] for number in range(len(anchors))])


def _same_tower(one: Anchor, other: Anchor, height: float, other_height: float) -> bool:
    along, across, _ = np.abs(Frame(one.position, one.heading).to_local(other.position))
    low, high = sorted((height, other_height))
    if np.hypot(along, across) < _SAME_PLACE and low > 0.5 * high:  # A pole may carry a branch.
        return True
    if np.abs(one.courses @ other.courses.T).max() < _SAME_LINE:
        is_turn = one.kind is other.kind is Hold.END
        return is_turn and one.structure == other.structure
    if one.structure is not None and one.structure == other.structure:
        return True
    return along < 2 + 0.2 * high and across < _PHASES_APART * high and low > 0.6 * high


def _bends(anchors: list[Anchor]) -> bool:
    return sum(anchor.angle > _SHARP for anchor in anchors) >= 3


def _of_one_line(anchors: list[Anchor]) -> list[Anchor]:
    """Leave out the wires that only run past a tower whose own wires show kinks."""
    kinks = [anchor for anchor in anchors if anchor.kind is Hold.KINK]
    if len(kinks) < 3:
        return anchors
    frame = Frame(kinks[0].position, kinks[0].heading)
    own = frame.to_local(np.array([anchor.position for anchor in kinks]))[:, 1]
    across = frame.to_local(np.array([anchor.position for anchor in anchors]))[:, 1]
    is_among = (across > own.min() - 1.5) & (across < own.max() + 1.5)
    is_among &= ~np.array([anchor.is_dense for anchor in anchors]) | (not _bends(anchors))
    return [one for one, among in zip(anchors, is_among) if among or one.kind is not Hold.PASS]


def _measure(anchors: list[Anchor], xyz: np.ndarray, ground: Ground) -> Support:
    kinks = [anchor for anchor in anchors if anchor.kind is Hold.KINK]
    firm = [anchor for anchor in anchors if anchor.kind is not Hold.PASS] or anchors
    headings = np.array([anchor.heading for anchor in kinks or firm])
    heading = np.linalg.svd(headings)[2][0]
    held = np.array([anchor.position for anchor in anchors])
    frame = Frame(held.mean(axis=0), heading)
    frame = Frame(_on_ground(frame.origin, xyz, ground), heading)
    wires, points = frame.to_local(held), frame.to_local(xyz)
    # Trees beside a tower are sometimes labelled as part of it.
    top = wires[:, 2].max()
    aside = np.abs(points[:, 1]) - np.abs(wires[:, 1]).max()
    is_near = (np.abs(points[:, 0]) < 2 + 0.3 * top) & (aside < 2 + 0.4 * top)
    points = points[is_near & (points[:, 2] < _HIGHEST_PEAK * top + 2)]
    # A wire that passes is nearest to the tower's points somewhere, but not where it is held.
    voters = firm if len(kinks) >= 3 else anchors
    places = frame.to_local(np.array([anchor.position for anchor in voters]))
    centre = find_centre(places, np.array([anchor.doubt for anchor in voters]), points)
    labelled = frame.to_world(points)
    frame = Frame(_on_ground(frame.to_world(np.append(centre, top)), xyz, ground), heading)
    wires, points = frame.to_local(held), frame.to_local(labelled)

    height = max(wires[:, 2].max(), points[:, 2].max(initial=0))
    lowest = wires[:, 2].min()
    head = points[(points[:, 2] > lowest) & (np.abs(points[:, 0]) < _HALF_NECK * height + SLACK)]
    arm = min(np.abs(head[:, 1]).max(initial=0), _LONGEST_ARM * height)
    reach = max(np.abs(wires[:, 1]).max(), arm)
    body = np.abs(points[points[:, 2] < lowest - 1, :2])
    widest = np.array([_HALF_BASE * height, max(_HALF_BASE * height, reach)])
    if len(body) >= 5:
        half_base = np.minimum(np.percentile(body, 95, axis=0), widest)
    else:
        half_base = np.full(2, _HALF_BASE * height if height > TALLEST_POLE else 0.3)
    courses = np.concatenate([anchor.courses for anchor in firm])
    # Wires that show no kink are its own if they hang in pairs, one on each side.
    is_paired = (np.abs(wires[:, None, 1] + wires[:, 1]) < 1).any(axis=1)
    is_firm = [anchor.kind is not Hold.PASS or len(kinks) < 3 for anchor in anchors]
    wire_reach = np.abs(wires[is_paired | is_firm, 1]).max() + 1.5
    return Support(
        frame,
        courses=courses,
        wire_reach=wire_reach,
        height=height,
        lowest_wire=lowest,
        reach=reach,
        half_base=half_base,
        labelled=labelled,
        bends=_bends(anchors),
    )


def _on_ground(place: np.ndarray, tower_points: np.ndarray, ground: Ground) -> np.ndarray:
    z = ground.elevation(place[None])[0]
    if np.isnan(z):
        z = tower_points[:, 2].min(initial=place[2] - _LEAST_HEIGHT)
    return np.append(place[:2], z)


def _is_tower(support: Support, anchors: list[Anchor], index: StrandIndex, store: Store) -> bool:
    """A crane or a tree may stand where a wire is lost, but the other wires then run on past it."""
    if support.height < _LEAST_HEIGHT:
        return False
    kinks = sum(anchor.kind is Hold.KINK for anchor in anchors)
    ends = sum(anchor.kind is Hold.END for anchor in anchors)
    room = support
    if support.height > TALLEST_POLE and not (
        support.stands and kinks
    ):  # It would hold the wires around too.
        reach = support.reach + 0.2 * support.height
        room = replace(support, reach=reach, wire_reach=reach, height=1.3 * support.height)
    passing = 0
    cells = cells_near(support.frame.origin[None], 0)
    for number in index.near(cells):
        strand = index.strands[number]
        inner = min(OVERSHOOT if kinks else _LEAST_PASS, 0.15 * strand.length)
        s = room.crossing(strand)
        passing += s is not None and strand.start + inner < s < strand.end - inner
    passing = max(passing, sum(anchor.kind is Hold.PASS and anchor.is_dense for anchor in anchors))
    if kinks > passing:
        return True
    if index.hold(cells, support.labelled).sum() >= 0.7 * len(support.labelled):
        return False
    along, _, z = support.frame.to_local(support.labelled).T
    is_slender = np.ptp(np.percentile(along, [10, 90])) < _SLENDER
    # Its foot may be hidden, or outside the survey.
    is_head = ends > passing and (ends >= 3 or (is_slender and len(z) >= 3 and np.ptp(z) > 2))
    if not (support.stands or is_head):
        return False
    # Narrow crowns are often labelled tower.
    upper = support.labelled[z > min(support.height / 2, z.max() - 1)]
    upper = upper[:: 1 + len(upper) // 50]
    is_leafy = store.in_foliage(upper).mean() > 0.5
    if not kinks and passing > ends:
        is_leafy = is_leafy or store.in_foliage(upper, _CLEAR).mean() > 0.25
    wires = support.frame.to_local(np.array([anchor.position for anchor in anchors]))
    top = wires[:, 2].max()
    if is_leafy or (top < _LOWEST_TOWER and not (is_slender and support.height < top + _POLE_TOP)):
        return 2 * kinks > passing or (is_slender and ends >= 3 and not passing)
    # In a dip the wires show no kink, but then the tower stands between them.
    is_between = wires[:, 1].min() < SLACK and wires[:, 1].max() > -SLACK
    held = linked(wires[:, 1:], _ONE_WIRE).max() + 1
    is_flat = (np.abs(wires[:, 0]) < _FLAT).mean() > 0.7  # Its arms meet them in one plane.
    is_one = len({anchor.structure for anchor in anchors}) == 1 and support.height < _PEAK * top
    holds_all = is_between and is_flat and is_one and held >= max(2, 0.7 * passing)
    return holds_all or 2 * kinks + ends > max(passing, 0 if support.height < TALLEST_POLE else 1)
