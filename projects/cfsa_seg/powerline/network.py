"""From hung wires to spans, and from spans to lines with their towers in order."""

from dataclasses import dataclass

import numpy as np

from .anchors import End
from .hanging import Hung
from .strands import Strand, StrandIndex
from .supports import Supports

_PARALLEL = np.cos(np.radians(8))
_SIDE_BY_SIDE = 13.0  # In plan, between wires of a span that has no tower.
_WIDEST_SPAN = 45.0
_SHIELD_GAP = 1.5  # The least that a shield wire hangs above the conductors.


@dataclass
class Span:
    wires: list[int]
    towers: tuple[int | None, int | None]
    heading: np.ndarray  # From its first tower to its second.

    def turned(self) -> 'Span':
        return Span(self.wires, (self.towers[1], self.towers[0]), -self.heading)


@dataclass
class Line:
    towers: list[int]
    spans: list[Span]


def find_lines(wires: list[Hung]) -> list[Line]:
    """Each line is walked from one of its ends. A branch follows the tower that it leaves."""
    spans = _spans(wires)
    at_tower: dict[int, list[int]] = {}
    for number, span in enumerate(spans):
        for tower in span.towers:
            if tower is not None:
                at_tower.setdefault(tower, []).append(number)

    def is_last(tower: int | None) -> bool:
        return tower is None or len(at_tower[tower]) == 1

    def preference(number: int) -> tuple[bool, float, float]:
        span = spans[number]
        x, y, _ = wires[span.wires[0]].strand.curve.frame.origin
        return not any(map(is_last, span.towers)), x, y

    lines, walked = [], set()
    for first in sorted(range(len(spans)), key=preference):
        towers: dict[int, None] = {}
        line = Line([], [])
        ends = spans[first].towers
        stack = [(first, ends[0] if is_last(ends[0]) else ends[1])]
        while stack:
            number, source = stack.pop()
            if number in walked:
                continue
            walked.add(number)
            span = spans[number] if spans[number].towers[0] == source else spans[number].turned()
            line.spans.append(span)
            for tower in span.towers:
                if tower is not None:
                    towers[tower] = None
                    # Cut spans come last on the stack, so they are listed by their tower.
                    others = sorted(at_tower[tower], key=lambda other: None in spans[other].towers)
                    stack += [(other, tower) for other in others]
        if line.spans:
            lines.append(Line(list(towers), line.spans))
    return lines


def _spans(wires: list[Hung]) -> list[Span]:
    """Each span is led by the wire that has most of its towers, and is the longest."""

    def rank(number: int) -> tuple[int, float]:
        return wires[number].towers.count(None), -wires[number].strand.length

    spans: list[Span] = []
    leaders = StrandIndex([], _WIDEST_SPAN)
    for number in sorted(range(len(wires)), key=rank):
        wire = wires[number]
        for span in (spans[index] for index in leaders.near(wire.strand.cells(0))):
            if any(_share_span(wire, wires[other], span) for other in span.wires):
                span.wires.append(number)
                break
        else:
            spans.append(Span([number], wire.towers, End(wire.strand, 1).outward))
            leaders.add(wire.strand)
    return spans


def _share_span(one: Hung, other: Hung, span: Span) -> bool:
    towers, others = {*one.towers} - {None}, {*span.towers} - {None}
    if len(towers) == 2 or not towers <= others:
        return towers == others
    if abs(one.strand.curve.frame.heading @ other.strand.curve.frame.heading) < _PARALLEL:
        return False
    shorter, longer = sorted((one.strand, other.strand), key=lambda strand: strand.length)
    s, left, _ = longer.curve.frame.to_local(shorter.curve.at((shorter.start + shorter.end) / 2))
    return longer.start < s < longer.end and bool(towers & others or abs(left) < _SIDE_BY_SIDE)


def find_shields(span: Span, wires: list[Hung], supports: Supports) -> set[int]:
    """Those labelled so, or else the one or two at the very top, which are thin or taut."""
    if labelled := {number for number in span.wires if wires[number].is_labelled_shield}:
        return labelled
    strands = [wires[number].strand for number in span.wires]
    towers = [supports[tower] for tower in span.towers if tower is not None]
    longest = max(strands, key=lambda strand: strand.length)
    place = towers[0].frame.origin if towers else longest.curve.at(longest.start)
    heights = np.array([_height_at(place, strand, longest) for strand in strands])
    ordered = np.sort(heights)[::-1][:3]
    gaps = np.flatnonzero(-np.diff(ordered) > _SHIELD_GAP)
    if not len(gaps):
        return set()
    on_top = heights >= ordered[gaps[0]]
    if (~on_top).sum() < 2:
        return set()
    if towers and len(towers[0].labelled):
        is_shield = heights[on_top].min() - place[2] > 0.92 * towers[0].height
    else:
        traits = np.array([(strand.spacing, strand.curve.constant) for strand in strands])
        ratios = np.median(traits[on_top], axis=0) / np.median(traits[~on_top], axis=0)
        is_shield = (ratios > (1.5, 1.1)).any()
    return set(np.array(span.wires)[on_top].tolist()) if is_shield else set()


def _height_at(place: np.ndarray, strand: Strand, longest: Strand) -> float:
    """A wire's height at an end of its span. A short piece is taken to hang as the longest does."""
    near = strand.curve.at(np.clip(strand.curve.along(place), strand.start, strand.end))
    there, here = longest.curve.at(longest.curve.along(np.array([place, near])))[:, 2]
    return near[2] + there - here
