"""Where the wires of two spans meet at a tower. Each wire that arrives also leaves."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from .anchors import End
from .catenary import Pin
from .hanging import Hung, fitted_again
from .store import Store
from .supports import Support, Supports

# How far apart two spans' curves may reach the arm, sideways and in height: at a clamp that they
# share, and beyond strain insulators.
_APART = np.array([0.25, 0.25])
_APART_IN_STRAIN = np.array([1.2, 2.2])
_WELL_KNOWN = 0.03


@dataclass(frozen=True)
class Fixing:
    """The end of a wire at a tower's arm."""

    wire: int
    end: End
    position: np.ndarray
    doubt: float


Face = tuple[int, int]  # A tower, and -1 for its back or 1 for its front.


def fixings_of(number: int, wire: Hung, supports: Supports) -> list[tuple[Face, Fixing]]:
    found = []
    for tower, side in zip(wire.towers, (-1, 1)):
        if tower is not None:
            end = End(wire.strand, side)
            face = (tower, 1 if end.outward @ supports[tower].frame.heading < 0 else -1)
            doubt = float(wire.strand.doubt_at(end.s))
            found.append((face, Fixing(number, end, wire.strand.curve.at(end.s), doubt)))
    return found


def fixings_by_tower(
    wires: list[Hung], supports: Supports
) -> dict[int, tuple[list[Fixing], list[Fixing]]]:
    """Those at the back of each tower, and those at its front."""
    found: dict[int, tuple[list[Fixing], list[Fixing]]] = {}
    for number, wire in enumerate(wires):
        for (tower, way), fixing in fixings_of(number, wire, supports):
            found.setdefault(tower, ([], []))[way > 0].append(fixing)
    return found


def partners(
    ones: list[Fixing], others: list[Fixing], support: Support
) -> list[tuple[Fixing, Fixing]]:
    """Pair the wires on the two faces of a tower."""
    if not (ones and others):
        return []
    first, second = (np.array([one.position for one in face]) for face in (ones, others))
    apart = np.abs((first[:, None] - second) @ support.frame.axes[1:].T)
    doubts = np.add.outer([one.doubt for one in ones], [one.doubt for one in others])
    allowed = (_APART if support.is_pole else _APART_IN_STRAIN) + doubts.clip(max=0.3)[..., None]
    misfit = np.linalg.norm(apart / allowed, axis=2)
    pairs = zip(*linear_sum_assignment(misfit.clip(max=1)))
    return [(ones[i], others[j]) for i, j in pairs if misfit[i, j] < 1]


def pin_from(source: Fixing, pairs: list[tuple[Fixing, Fixing]], support: Support) -> Pin:
    """Where a wire leaves a tower. `pairs` are other wires that arrive as it does, and leave."""
    doubt = float(np.hypot(source.doubt, 0.02))
    if not support.is_insulated(source.position):
        return Pin(source.position, doubt)
    steps = [
        leaving.position - arriving.position
        for arriving, leaving in pairs
        if arriving is not source and support.is_insulated(arriving.position)
    ]
    if not steps:
        return Pin(source.position, doubt + 0.5)
    step = np.median(steps, axis=0)
    spread = np.median(np.linalg.norm(steps - step, axis=1)) if len(steps) > 1 else 0.1
    return Pin(source.position + step, float(np.hypot(doubt, spread)))


def splice(wires: list[Hung], supports: Supports, store: Store) -> list[Hung]:
    """Fit the wires that have few points again, through the ends of those in the next spans."""
    pins: dict[int, list[Pin]] = {}
    for tower, (back, front) in fixings_by_tower(wires, supports).items():
        pairs = partners(back, front, supports[tower])
        for way in (pairs, [(second, first) for first, second in pairs]):
            for source, own in way:
                if own.doubt > _WELL_KNOWN:
                    pins.setdefault(own.wire, []).append(pin_from(source, way, supports[tower]))
    wires = list(wires)
    for number, new in pins.items():
        belief = wires[number].strand.belief
        belief = replace(belief, pins=(*belief.pins, *new))
        wires[number] = fitted_again(wires[number], store, belief, margin=0.02)
    return wires
