"""Strain towers, where a wire starts at the far end of an insulator that is in line with it.

Labels seldom show where the one ends and the other begins. But a jumper hangs from clamp to clamp,
and all of a tower's jumpers are alike, so their points together show how long the insulators are.
"""

from dataclasses import replace

import numpy as np

from . import codes
from .grid import Points, cells_near
from .hanging import Hung, fitted_again
from .joints import Fixing, fixings_by_tower, partners
from .store import Store
from .supports import Support, Supports

# As shares of the tower's height: an insulator's length, and half the width of an arm.
_LENGTHS = np.geomspace(0.05, 0.2, 50)
_USUAL_LENGTH = 0.1
_SHORT = 0.07
_HALF_ARM = 0.035
_DEPTHS = np.linspace(0.25, 0.8, 19)  # Of a jumper, as shares of an insulator's length.
_ARM_TIP = 2.5
_LEVEL = 0.6
_UNDER_WIRE = 0.25
_BESIDE_JUMPER = 0.45
_ON_JUMPER = 0.2
_LEAST_WORTH = 1.9  # In points on the jumpers.
_MOST_DOUBT = 3.5  # On a slope the curves miss the arm that holds them.
_SWAYS = 0.05  # An insulator that is this share of a wire's length has swayed its fit.
_MOST_POINTS = 150  # Of one jumper.


def end_at_clamps(wires: list[Hung], supports: Supports, store: Store) -> list[Hung]:
    """Shorten the conductors of strain towers."""
    wires = list(wires)
    for tower, faces in fixings_by_tower(wires, supports).items():
        support = supports[tower]
        back, front = (
            [one for one in face if support.is_insulated(one.position)] for face in faces
        )
        if not (back or front):
            continue
        pairs = partners(back, front, support) or [(one, one) for one in back + front]
        length = _insulator_length(pairs, support, store)
        for fixing in back + front:
            wire = wires[fixing.wire]
            start, end = wire.strand.start, wire.strand.end
            start, end = (start + length, end) if fixing.end.side < 0 else (start, end - length)
            if length and end - start > 1:
                wire = replace(wire, strand=wire.strand.between(start, end))
                if length > _SWAYS * wire.strand.length:
                    wire = fitted_again(wire, store, wire.strand.belief, margin=0.15)
                wires[fixing.wire] = wire
    return wires


def _insulator_length(pairs: list[tuple[Fixing, Fixing]], support: Support, store: Store) -> float:
    """0 for a tower from which the wires are suspended."""
    lengths = _LENGTHS * support.height
    points = store.things.load_all(
        cells_near(support.frame.origin[None], support.reach + lengths[-1])
    )
    points = points[points.xyz[:, 2] > min(one.position[2] for one, _ in pairs) - lengths[-1]]
    points = points[
        np.hypot(*(points.xyz - support.frame.origin)[:, :2].T) < support.reach + lengths[-1]
    ]
    if support.stands:  # Its labels are good enough to keep leaves out.
        points = points[points.has_code(codes.LINE_PARTS)]
    xyz, fixings = points.xyz, [one for pair in pairs for one in pair]
    for fixing in fixings:
        xyz = xyz[~fixing.end.strand.holds(xyz)]
    distances, is_tower = _line_parts_along(fixings, points)
    is_near = (distances > _LEVEL) & (distances < _SHORT * support.height)
    labels = np.log((1 + is_tower[is_near].sum()) / (1 + 3 * (~is_tower[is_near]).sum()))
    signs = np.clip(0.4 * labels, -0.7, 1.2) + _step_worth(pairs) - _doubt_of_strain(pairs, support)
    flanks, bottoms = np.sum([_jumper_worths(pair, lengths, xyz, support) for pair in pairs], 0)
    surprise = np.log(_LENGTHS / _USUAL_LENGTH)[:, None] ** 2
    # The next arm down may pass for a jumper's lowest part, but not for its flanks.
    if (flanks + bottoms.clip(-1, 1) - surprise).max() + signs < _LEAST_WORTH:
        return 0
    worths = (flanks + 0.5 * bottoms - surprise).max(axis=1)
    parted = ((distances[:, None] < lengths) == is_tower[:, None]).sum(axis=0)
    worths -= 0.4 * np.log1p(parted.max() - parted)
    return float(np.average(lengths, weights=np.exp(3 * (worths - worths.max()))))


def _step_worth(pairs: list[tuple[Fixing, Fixing]]) -> float:
    """Two wires that reach the arm at different heights share no clamp."""
    step = np.median([second.position[2] - first.position[2] for first, second in pairs])
    kink = np.median([first.end.tangent[2] + second.end.tangent[2] for first, second in pairs])
    doubt = np.median([first.doubt + second.doubt for first, second in pairs])
    # A tower that is placed a little off its kinks makes a step too.
    return float(np.clip(abs(step) / (0.1 + doubt + abs(kink)) - 1, 0, 2))


def _doubt_of_strain(pairs: list[tuple[Fixing, Fixing]], support: Support) -> float:
    """In points on the jumpers. An arm is level with a wire in strain, and above one that hangs."""
    middles = [(first.position + second.position) / 2 for first, second in pairs]
    _, across, z = support.frame.to_local(np.array(middles)).T
    points = support.frame.to_local(support.labelled)
    points = points[np.abs(points[:, 0]) < _HALF_ARM * support.height + 0.5]
    inward, above = (across - points[:, 1:2]) * np.sign(across), points[:, 2:] - z
    is_arm = (inward > _BESIDE_JUMPER) & (inward < np.minimum(_ARM_TIP, np.abs(across) / 2))
    is_over = (above > _LEVEL + _UNDER_WIRE) & (above < _USUAL_LENGTH * support.height)
    level, over = ((is_arm & one).any(axis=1).sum() for one in (np.abs(above) < _LEVEL, is_over))
    doubt = np.log((1 + 2 * over) / (1 + 6 * level)) + 0.05 * max(over - 6 * level, 0)
    return float(np.clip(doubt, -0.7, _MOST_DOUBT))


def _jumper_worths(
    pair: tuple[Fixing, Fixing], lengths: np.ndarray, xyz: np.ndarray, support: Support
) -> np.ndarray:
    """How well a jumper's flanks and its bottom fit the points, for each length and depth."""
    first, second = (one.end.strand.curve.at(one.end.s - one.end.side * lengths) for one in pair)
    if pair[0] is pair[1]:  # The next span is not seen, and may go straight on.
        second = first + 2 * (pair[0].position - first) * (1, 1, 0)
    box = np.array([[-1, -0.3, -0.9], [1, 0.3, 0]]) * lengths[-1]
    xyz = xyz[replace(support.frame, origin=pair[0].position).near_box(xyz, box, 0.5)]
    for one in pair:
        strand = one.end.strand
        xyz = xyz[strand.curve.residuals(xyz)[:, 1] < -_UNDER_WIRE - strand.half_size[1]]
    xyz = xyz[:: 1 + len(xyz) // _MOST_POINTS]
    chords, offsets = (second - first)[:, None], xyz - first[:, None]
    run = np.hypot(chords[..., 0], chords[..., 1])
    share = (offsets[..., :2] * chords[..., :2]).sum(axis=2) / run**2
    aside = (offsets[..., 1] * chords[..., 0] - offsets[..., 0] * chords[..., 1]) / run
    length, point = np.nonzero((np.abs(aside) < _BESIDE_JUMPER) & (np.abs(share - 0.5) < 0.5))
    below = (share * chords[..., 2] - offsets[..., 2])[length, point, None]
    share, run = share[length, point, None], run[length]
    depths = lengths[length, None] * _DEPTHS
    steepness = np.hypot(1, 4 * depths * (1 - 2 * share) / run)
    misses = (4 * depths * share * (1 - share) - below) / steepness / _ON_JUMPER
    is_bottom = np.abs(share - 0.5) * run < np.maximum(_HALF_ARM * support.height, 0.2 * run)
    worths = np.zeros((2, len(lengths), len(_DEPTHS)))
    is_clutter = (np.abs(misses) > 1.5) & (misses > -4)
    np.add.at(
        worths, (is_bottom[:, 0].astype(int), length), (1 - misses**2).clip(0) - 0.5 * is_clutter
    )
    return worths


def _line_parts_along(fixings: list[Fixing], points: Points) -> tuple[np.ndarray, np.ndarray]:
    """For those in line with the wires: how far each is from the arm, and if labelled tower."""
    distances, is_tower = [], []
    points = points[points.has_code(codes.LINE_PARTS)]
    for end in {fixing.wire: fixing.end for fixing in fixings}.values():
        own = points[end.strand.holds(points.xyz, margin=0.3)]
        distances.append(end.side * (end.s - end.strand.curve.along(own.xyz)))
        is_tower.append(own.has_code(codes.TOWERS))
    return np.concatenate(distances), np.concatenate(is_tower)
