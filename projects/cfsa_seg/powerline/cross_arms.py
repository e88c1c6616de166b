"""Poles that no label shows, and whose taut wires hardly kink.

Their cross-arms give more points than their posts: a short row in open air, square to the wires
and over them.
"""

import numpy as np

from .catenary import Frame
from .clusters import linked, thinned
from .grid import Cell, cells_near, groups_of
from .store import Store
from .strands import Strand, StrandIndex
from .supports import TALLEST_POLE, Support

_SPACING = 0.25
_LINK = 1.3
_LEAST_POINTS = 5
_WIDTHS = (1.2, 4.0)  # Across the line.
_FLAT = 0.7  # From its middle, along the line.
_OVER = (-0.5, 5.0)  # Its top, over the highest wire. The wires that it holds may be unseen.
_CLEAR = 2.5
_BEYOND = 6.0  # Past a wire's last point.


def find_cross_arms(strands: list[Strand], store: Store) -> list[Support]:
    ends = np.reshape([strand.outline[0] for strand in strands], (-1, 3))
    is_low = ends[:, 2] - store.ground.elevation(ends) < TALLEST_POLE
    index = StrandIndex(strands, _BEYOND)
    poles = []
    for cell in sorted(cell for cell, own in index.by_cell.items() if is_low[own].any()):
        low = [strands[number] for number in index.by_cell[cell] if is_low[number]]
        xyz = store.things.load(cell).xyz
        is_over = np.zeros(len(xyz), bool)
        for strand in low:
            near = strand.curve.frame.near_box(xyz, strand.box_round(strand.outline), _OVER[1])
            left, up = strand.curve.residuals(xyz[near]).T
            is_over[near[(np.abs(left) < _WIDTHS[1] / 2) & (up > _OVER[0]) & (up < _OVER[1])]] = (
                True
            )
        xyz = xyz[is_over]
        xyz = xyz[thinned(xyz, _SPACING)]
        xyz = xyz[index.owners(cell, xyz) < 0]
        for members in groups_of(linked(xyz, _LINK)):
            if len(members) >= _LEAST_POINTS and (pole := _pole(xyz[members], cell, index, store)):
                poles.append(pole)
    return poles


def _pole(arm: np.ndarray, cell: Cell, index: StrandIndex, store: Store) -> Support | None:
    middle = (arm.min(axis=0) + arm.max(axis=0)) / 2
    if np.hypot(*np.ptp(arm[:, :2], axis=0)) > 1.5 * _WIDTHS[1]:
        return None
    under = []
    for strand in (index.strands[number] for number in index.by_cell[cell]):
        s = strand.curve.along(middle)
        if strand.start - _BEYOND < s < strand.end + _BEYOND:
            place = strand.curve.at(s)
            if np.hypot(*(place - middle)[:2]) < _WIDTHS[1] / 2:
                under.append((strand, place))
    if not under:
        return None
    heading = max(under, key=lambda one: one[0].points)[0].curve.frame.heading
    frame = Frame(np.append(middle[:2], store.ground.elevation(middle[None])), heading)
    along, across, z = frame.to_local(arm).T
    wires = frame.to_local(np.array([place for _, place in under]))
    is_flat = np.abs(along).max() < _FLAT and _WIDTHS[0] < np.ptp(across) < _WIDTHS[1]
    is_over = _OVER[0] < z.max() - wires[:, 2].max() < _OVER[1] and z.max() < TALLEST_POLE
    is_between = wires[:, 1].min() < _FLAT and wires[:, 1].max() > -_FLAT
    if not (is_flat and is_over and is_between):
        return None
    # The survey's edge cuts anything flat.
    if (
        store.distances_to_survey(frame.to_world(np.outer((-_CLEAR, _CLEAR), (1, 0, 0)))).max()
        > 1.5
    ):
        return None
    cells = cells_near(middle[None], _CLEAR)
    around = store.things.load_all(cells).xyz
    around = around[frame.near_box(around, frame.to_local(np.array([middle] * 2)), _CLEAR)]
    around = around[~index.hold(cells, around)]
    if (np.abs(frame.to_local(around)[:, 0]) > _FLAT).sum() > len(arm) / 3:
        return None
    reach = max(np.abs(across).max(), np.abs(wires[:, 1]).max())
    return Support(
        frame,
        courses=heading[None],
        wire_reach=reach + 1.5,
        height=max(z.max(), wires[:, 2].max()),
        lowest_wire=wires[:, 2].min(),
        reach=reach,
        half_base=np.full(2, 0.3),
        labelled=arm,
        is_in_street=True,
    )
