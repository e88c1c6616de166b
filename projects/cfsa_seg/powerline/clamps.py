"""Strain towers, where a wire starts at the far end of an insulator that is in line with it.

Labels seldom show where the one ends and the other begins, but the jumper that loops under the
insulators tells a strain tower from the others.
"""

from dataclasses import replace

import numpy as np

from .anchors import End
from .grid import cells_near
from .hanging import Hung
from .store import Store
from .supports import Support

_LOWEST_STRAIN_TOWER = 12.0
# As shares of the tower's height: an insulator's length,
_LENGTHS = (0.06, 0.15)
# and how far out from the arm, and how far below the wire, a jumper is clear of all else.
_JUMPER_OUT = (0.025, 0.09)
_JUMPER_DEPTH = 0.07
_UNDER_WIRE = 0.4
_BESIDE_WIRE = 1.2


def end_at_clamps(wires: list[Hung], supports: list[Support], store: Store) -> list[Hung]:
    """Shorten the conductors of strain towers."""
    ends_at: dict[int, list[tuple[int, int]]] = {}
    for number, wire in enumerate(wires):
        for tower, side in zip(wire.towers, (-1, 1)):
            if tower is not None and _is_insulated(End(wire.strand, side), supports[tower]):
                ends_at.setdefault(tower, []).append((number, side))
    wires = list(wires)
    for tower, ends in ends_at.items():
        length = _insulator_length([(wires[n], side) for n, side in ends], supports[tower], store)
        for number, side in ends:
            strand = wires[number].strand
            start, end = strand.start, strand.end
            start, end = (start + length, end) if side < 0 else (start, end - length)
            if end - start > 1:
                wires[number] = replace(wires[number], strand=strand.between(start, end))
    return wires


def _is_insulated(end: End, support: Support) -> bool:
    """A shield wire is fixed straight to the top."""
    height = end.strand.curve.at(end.s)[2] - support.frame.origin[2]
    return support.height > _LOWEST_STRAIN_TOWER and height < 0.92 * support.height


def _insulator_length(ends: list[tuple[Hung, int]], support: Support, store: Store) -> float:
    """0 for a tower from which the wires are suspended."""
    xyz = store.things.load_all(cells_near(support.frame.origin[None], support.radius)).xyz
    xyz = xyz[support.encloses(xyz)]
    has_jumper, bare = [], []
    for wire, side in ends:
        curve, arm = wire.strand.curve, End(wire.strand, side).s
        out = side * (arm - curve.along(xyz)) / support.height
        left, up = curve.residuals(xyz[(out > _JUMPER_OUT[0]) & (out < _JUMPER_OUT[1])]).T
        depth = -up - wire.strand.half_size[1]
        is_below = (depth > _UNDER_WIRE) & (depth < _JUMPER_DEPTH * support.height)
        has_jumper.append((is_below & (np.abs(left) < _BESIDE_WIRE)).any())
        # The wire's first point lies, on average, a little beyond the clamp.
        first = wire.seen[1] if side > 0 else wire.seen[0]
        bare.append(abs(arm - first) - 0.7 * wire.strand.spacing)
    if np.mean(has_jumper) < 0.35:
        return 0
    return float(np.clip(np.median(bare), *np.multiply(_LENGTHS, support.height)))
