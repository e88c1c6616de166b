"""What could not be fitted or checked. It is all listed, so that silence means safe."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from . import codes, seeds
from .anchors import End
from .catenary import Frame
from .clusters import linked
from .grid import Points, blocks_of, by_cell, cells_near, groups_of
from .hanging import Hung
from .joints import fixings_by_tower
from .nearness import Hardware
from .objects import Obstacle
from .results import Tower, Wire
from .store import EMPTY, Store
from .supports import Supports

_WIRE_LINK = 15.0
_RIM = 3.0
_TAP = 1.5
_LEAST_WIRE_POINTS = 3
_LEAST_TOWER_HEIGHT = 4.0
_LEAST_TOWER_POINTS = 6
_LEAST_BLIND = 10.0  # A shorter stretch without points under a wire hides nothing.


@dataclass(frozen=True)
class Doubt:
    reason: str
    start: np.ndarray
    end: np.ndarray
    points: int = 0


def unfitted_wires(store: Store, hardware: Hardware) -> Iterator[Doubt]:
    for block in blocks_of(store.airy.cells | store.crowded_wire.cells, side=8):
        parts = []
        for cell in block.cells():
            points = store.wire_candidates({cell})
            xyz = points.xyz[points.has_code(codes.WIRES)]
            parts.append(
                xyz[
                    (hardware.wires.owners(cell, xyz, margin=0.4) < 0)
                    & ~hardware.towers.enclose(cell, xyz)
                ]
            )
        xyz = np.concatenate(parts)
        # The rims of crowns are often labelled wire. There, only a row counts.
        counts = ~store.in_foliage(xyz, _RIM)
        for row in seeds.rows(xyz, np.arange(len(xyz)), neighbours=16, spacing=1.5, least=5):
            counts[row] = True
        xyz = xyz[counts]
        for members in groups_of(linked(xyz, _WIRE_LINK)):
            if len(members) >= _LEAST_WIRE_POINTS:
                yield _along('points labelled wire that could not be fitted', xyz[members])


def idle_towers(structures: list[Points], hardware: Hardware) -> Iterator[Doubt]:
    for structure in structures:
        xyz = structure.xyz
        if len(xyz) >= _LEAST_TOWER_POINTS and np.ptp(xyz[:, 2]) >= _LEAST_TOWER_HEIGHT:
            taken = sum(hardware.towers.enclose(cell, xyz[own]).sum() for cell, own in by_cell(xyz))
            if taken < 0.3 * len(xyz):
                reason = 'points labelled tower that hold no fitted wire'
                yield Doubt(reason, xyz[xyz[:, 2].argmin()], xyz[xyz[:, 2].argmax()], len(xyz))


def loose_ends(wires: list[Hung], span: str, hardware: Hardware) -> Iterator[Doubt]:
    """One for each place where wires of a span stop with no tower."""
    ends = [
        End(wire.strand, side) for wire in wires for side, lost in zip((-1, 1), wire.lost) if lost
    ]
    places = [end.strand.curve.at(end.s) for end in ends if not _is_tap(end, hardware)]
    xyz = np.reshape(places, (-1, 3))
    for members in groups_of(linked(xyz, _WIRE_LINK)):
        reason = f'a wire of {span} stops with no tower, and is not checked beyond'
        yield Doubt(reason, xyz[members[0]], xyz[members[-1]])


def _is_tap(end: End, hardware: Hardware) -> bool:
    """Whether a wire ends on one that runs another way, as a house's supply does."""
    place = end.strand.curve.at([end.s])
    others = [hardware.wires.strands[n] for n in hardware.wires.near(cells_near(place, 0))]
    return any(
        abs(other.curve.frame.heading @ end.outward) < 0.9
        and np.linalg.norm(other.nearest(place) - place) < _TAP
        for other in others
    )


def strays(obstacles: list[Obstacle], wires: dict[int, Wire]) -> Iterator[Doubt]:
    """One for each group of them. `obstacles` are the nearest first."""
    xyz = np.reshape([one.nearest.xyz[0] for one in obstacles], (-1, 3))
    for members in groups_of(linked(xyz, _WIRE_LINK)):
        point, count = obstacles[members[0]].nearest, sum(obstacles[i].points for i in members)
        wire = wires[point.wires[0]].name
        reason = f'stray points, the nearest {point.distances[0]:.2f} m from {wire}'
        yield replace(_along(reason, xyz[members]), points=count)


def uneven_towers(
    wires: list[Hung], supports: Supports, towers: dict[int, Tower]
) -> Iterator[Doubt]:
    """A wire that reaches a tower and does not leave it was probably missed in the next span."""
    faces = fixings_by_tower(wires, supports)
    for index, tower in towers.items():
        fewer, more = sorted(map(len, faces[index]))
        if fewer < more:
            reason = f'the wires on the two sides of {tower.name} number {more} and {fewer}'
            yield Doubt(reason, tower.position, tower.position)


def unseen_wires(span: list[Wire]) -> Iterator[Doubt]:
    if unseen := [wire for wire in span if not wire.points]:
        names = ', '.join(wire.name for wire in unseen)
        reason = f'no points on {names}: placed like the wires of the other spans'
        yield Doubt(reason, unseen[0].curve[0], unseen[0].curve[-1])


def blind_stretches(span: list[Wire], clearance: float, store: Store) -> Iterator[Doubt]:
    """Where a span crosses water or a missing tile, or runs along the survey's edge."""
    wire = max(span, key=lambda wire: wire.length)
    chord = np.linspace(wire.curve[0], wire.curve[-1], len(wire.curve))
    is_empty = store.distances_to_survey(chord) >= EMPTY
    step = (chord[-1] - chord[0])[:2]
    frame = Frame(chord[0], step / np.hypot(*step))
    across = frame.to_local(np.concatenate([one.curve for one in span]))[:, 1]
    rims = [across.min() - clearance, across.max() + clearance]
    is_short = [store.distances_to_survey(chord + rim * frame.axes[1]) > EMPTY / 2 for rim in rims]
    by_hole = ndimage.binary_dilation(is_empty, iterations=int(EMPTY))
    for reason, is_blind in (
        (f'no points under {wire.span}', is_empty),
        (f'no ground points under {wire.span}', np.isnan(wire.ground)),
        (f'no points out to the clearance beside {wire.span}', np.any(is_short, 0) & ~by_hole),
    ):
        for (run,) in ndimage.find_objects(ndimage.label(is_blind)[0]):
            start, end = wire.curve[run][[0, -1]]
            if np.linalg.norm(end - start) >= _LEAST_BLIND:
                yield Doubt(reason, start, end)


def _along(reason: str, xyz: np.ndarray) -> Doubt:
    """From one end of some points to the other."""
    offsets = xyz - xyz.mean(axis=0)
    along = offsets @ np.linalg.svd(offsets, full_matrices=False)[2][0]
    return Doubt(reason, xyz[along.argmin()], xyz[along.argmax()], len(xyz))
