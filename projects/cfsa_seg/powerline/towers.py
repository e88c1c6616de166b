"""Finding towers and poles: whatever holds wires up. Tower points that hold none are no tower."""

from dataclasses import replace
from math import hypot

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from .anchors import OVERSHOOT, Anchor, Hold, find_anchors
from .catenary import Frame
from .centres import find_centre
from .clusters import close_pairs
from .grid import Points, cells_near, groups_of
from .ground import Ground
from .proofs import LEAST_HEIGHT, is_tower
from .store import Store
from .strands import Strand, StrandIndex
from .supports import HALF_ARM, SLACK, TALLEST_POLE, Support, Supports

# Proportions that towers keep within, as shares of their height.
_HALF_BASE = 0.14
_HALF_NECK = 0.05
_PHASES_APART = 0.55
_LONGEST_ARM = 0.5
_USUAL_ARM = 0.4
_HIGHEST_PEAK = 1.7  # This one of the highest wire's height: the shield wires may be missed.
_BODY = 0.35  # The rest of a tower may be hidden, or labelled otherwise.

_WIDEST = 30.0
_LEAST_LABELLED = 8
_WELL_SEEN = 150  # Points.
_ARM_CLEAR = 2.0
_SAME_PLACE = 2.5
_SAME_LINE = np.cos(np.radians(10))
_SHARP = 0.07  # Radians.
_SHORTEST_SPAN = 22.0  # To a pole that only its wires show.


def find_supports(
    strands: list[Strand], structures: list[Points], cross_arms: list[Support], store: Store
) -> list[Support]:
    found = find_anchors(strands, structures)
    anchors = [anchor for anchor in found if anchor.kind is not Hold.LOOSE]
    if not anchors:
        return cross_arms
    loose = [anchor for anchor in found if anchor.kind is Hold.LOOSE]
    loose_places = KDTree(np.reshape([anchor.position[:2] for anchor in loose], (-1, 2)))
    index, supports = StrandIndex(strands, _WIDEST), []
    for members in groups_of(_by_tower(anchors, structures, store.ground)):
        own = _of_one_line([anchors[i] for i in members])
        numbers = sorted({anchor.structure for anchor in own if anchor.structure is not None})
        xyz = Points.join(structures[i] for i in numbers).xyz
        support = _measure(own, xyz, store.ground)
        near = loose_places.query_ball_point(support.frame.origin[:2], _WIDEST, return_sorted=True)
        if more := [loose[i] for i in near if _is_short_of(loose[i], support)]:
            own += more
            support = _measure(own, xyz, store.ground)
        if is_tower(support, own, index, store):
            supports.append(support)
    sure = Supports([one for one in supports if one.stands or not one.is_pole])
    supports += [one for one in cross_arms if not sure.any_within(one.frame.origin, OVERSHOOT / 2)]
    # Ill-fitted scraps of wire round a tower meet in kinks of their own.
    feet = [support.frame.origin[:2] for support in supports]
    is_seen, lesser = [one.stands or one.is_in_street for one in supports], set()
    for i, j in close_pairs(np.reshape(feet, (-1, 2)), _SHORTEST_SPAN):
        weak, strong = sorted((i, j), key=lambda k: (is_seen[k], len(supports[k].courses)))
        local = supports[strong].frame.to_local(supports[weak].frame.origin)
        is_scrap = not is_seen[weak] and abs(local[1]) < supports[strong].wire_reach + 1.5
        is_scrap &= supports[strong].carries(supports[weak].courses[0], 0)
        if is_scrap or np.hypot(*local[:2]) < _SAME_PLACE:
            lesser.add(weak)
    return [support for number, support in enumerate(supports) if number not in lesser]


def _is_short_of(end: Anchor, support: Support) -> bool:
    """Whether a wire stops by a tower's arm, of which no point is labelled."""
    frame, height = support.frame, support.height
    if height < TALLEST_POLE or len(support.labelled) < _LEAST_LABELLED:
        return False
    _, across, z = frame.to_local(end.abreast_of(frame.origin))
    is_near = abs(frame.to_local(end.position)[0]) < OVERSHOOT and abs(across) < _USUAL_ARM * height
    return is_near and 0.4 * height < z < height and abs(end.heading @ frame.heading) > _SAME_LINE


def _by_tower(anchors: list[Anchor], structures: list[Points], ground: Ground) -> np.ndarray:
    """Number the anchors' towers. The nearest are joined first, but never two standing bodies."""
    positions = np.array([anchor.position for anchor in anchors])
    feet = ground.elevation(positions)
    heights = np.nan_to_num(positions[:, 2] - feet, nan=10)
    bodies = {}  # By the anchor that stands for a tower.
    for number, anchor in enumerate(anchors):
        if anchor.structure is not None:
            z = structures[anchor.structure].xyz[:, 2] - (anchor.position[2] - heights[number])
            least = _BODY / 2 if len(z) > _WELL_SEEN else _BODY
            if np.ptp(z) > least * heights[number] and z.max() > (1 - _BODY) * heights[number]:
                bodies[number] = anchor.structure
    pairs = close_pairs(positions[:, :2], _WIDEST)
    pairs = pairs[np.argsort(np.linalg.norm(np.subtract(*positions[pairs.T]), axis=1))]
    towers = DisjointSet(range(len(anchors)))
    for i, j in pairs.tolist():
        if (first := towers[i]) == (second := towers[j]):
            continue
        found = {bodies[root] for root in (first, second) if root in bodies}
        if len(found) < 2 and _same_tower(anchors[i], anchors[j], heights[i], heights[j]):
            towers.merge(i, j)
            if found:
                bodies[towers[i]] = found.pop()
    return np.array([towers[number] for number in range(len(anchors))])


def _same_tower(one: Anchor, other: Anchor, height: float, other_height: float) -> bool:
    (x, y, _), (cos, sin) = (other.position - one.position).tolist(), one.heading.tolist()
    along, across = abs(x * cos + y * sin), abs(y * cos - x * sin)
    low, high = sorted((height, other_height))
    if hypot(x, y) < _SAME_PLACE and low > 0.5 * high:  # A pole may carry a branch.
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
    places[:, 2] = [anchor.abreast_of(frame.origin)[2] - frame.origin[2] for anchor in voters]
    centre = find_centre(places, np.array([anchor.doubt for anchor in voters]), points)
    labelled = frame.to_world(points)
    frame = Frame(_on_ground(frame.to_world(np.append(centre, top)), xyz, ground), heading)
    wires = frame.to_local(np.array([anchor.abreast_of(frame.origin) for anchor in anchors]))
    points = frame.to_local(labelled)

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
        kinks=len(kinks),
    )


def _on_ground(place: np.ndarray, tower_points: np.ndarray, ground: Ground) -> np.ndarray:
    z = ground.elevation(place[None])[0]
    if np.isnan(z):
        z = tower_points[:, 2].min(initial=place[2] - LEAST_HEIGHT)
    return np.append(place[:2], z)


def with_whole_arms(support: Support, store: Store) -> Support:
    """Arms may reach far past their wires, and be labelled as anything."""
    if support.is_pole:
        return support
    frame, longest = support.frame, _LONGEST_ARM * support.height
    depth = HALF_ARM * support.height
    box = np.array([[-depth, -longest, support.lowest_wire], [depth, longest, support.height]])
    xyz = store.things.load_all(cells_near(frame.origin[None], longest + _ARM_CLEAR)).xyz
    local = frame.to_local(xyz[frame.near_box(xyz, box, _ARM_CLEAR)])
    local = local[np.abs(local[:, 1]) > support.reach]
    is_arm = ((local > box[0]) & (local < box[1])).all(axis=1)
    # A crown goes on in front of the arm, behind it or below it.
    is_clear = KDTree(local[~is_arm]).query(local[is_arm])[0] > _ARM_CLEAR
    outward = np.sort(np.append(np.abs(local[is_arm][is_clear, 1]), [support.reach, np.inf]))
    return replace(support, reach=outward[np.argmax(np.diff(outward) > _ARM_CLEAR)])
