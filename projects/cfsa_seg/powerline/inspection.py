"""From a survey's points to named and measured findings."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from .. import asprs
from . import doubts
from .anchors import find_structures
from .clamps import end_at_clamps
from .cross_arms import find_cross_arms
from .hanging import Hung, hang
from .joints import splice
from .nearness import Hardware
from .network import Span, find_lines, find_shields
from .objects import Obstacle, find_obstacles
from .results import Encroachment, Findings, Survey, Tower, Unchecked, Wire
from .store import Store
from .strands import Strand, StrandIndex
from .streets import straighten
from .stringing import restring
from .supports import Supports
from .tangles import untangle
from .towers import find_supports, with_whole_arms
from .tracing import retrace_at_towers, trace_wires

_MOST_ROUNDS = 2
_STEP = 1.0  # Between the points of a wire's curve.


class Inspection:
    def __init__(self, store: Store, survey: Survey) -> None:
        self._store, self._survey = store, survey
        strands = trace_wires(store)
        self._structures = find_structures(store.towers, strands)
        self._cross_arms = find_cross_arms(strands, store)
        self._supports = self._supports_of(strands)
        if retraced := retrace_at_towers(store, strands, self._supports):
            strands = retraced
            self._supports = self._supports_of(strands)
        hung = untangle(hang(strands, self._supports, store), self._supports, store)
        for _ in range(_MOST_ROUNDS):  # New wires show new towers, which lead to new wires.
            if (strung := restring(hung, self._supports, self._structures, store)) is None:
                break
            strands = [wire.strand.between(*wire.seen) for wire in strung]
            self._supports = self._supports_of(strands)
            hung = hang(strands, self._supports, store)
        hung = end_at_clamps(splice(hung, self._supports, store), self._supports, store)
        self._hung, self._supports = straighten(hung, self._supports, store)
        self._towers: dict[int, Tower] = {}  # By the index of the support,
        self.wires: dict[int, Wire] = {}  # and of the strand.
        spans = 0
        reached: dict[int, Strand] = {}
        for number, line in enumerate(find_lines(self._hung), 1):
            for order, index in enumerate(line.towers, 1):
                self._add_tower(index, f'L{number}', order)
            for span in line.spans:
                spans += 1
                self._add_span(span, f'S{spans}', f'L{number}')
                strands = [self._hung[index].strand for index in span.wires]
                guide = max(strands, key=lambda strand: strand.length)
                reached |= {index: self._hung[index].beyond_edge(guide) for index in span.wires}
        held = [with_whole_arms(self._supports[index], store) for index in self._towers]
        wires = StrandIndex([reached[index] for index in sorted(reached)], radius=1)
        self.hardware = Hardware(wires, Supports(held))

    def _supports_of(self, strands: list[Strand]) -> Supports:
        return Supports(find_supports(strands, self._structures, self._cross_arms, self._store))

    def findings(self, clearance: float) -> Findings:
        obstacles = list(find_obstacles(self._store, self.hardware, clearance))
        obstacles.sort(key=lambda obstacle: obstacle.nearest.distances[0])
        solid = [obstacle for obstacle in obstacles if not obstacle.is_stray]
        strays = [obstacle for obstacle in obstacles if obstacle.is_stray]
        encroachments = [self._encroachment(one, f'E{n}') for n, one in enumerate(solid, 1)]
        unchecked = [
            Unchecked(f'U{n}', one.reason, one.start, one.end, one.points, self._file_at(one.start))
            for n, one in enumerate(self._doubts(strays, clearance), 1)
        ]
        towers, wires = list(self._towers.values()), list(self.wires.values())
        return Findings(self._survey, clearance, towers, wires, encroachments, unchecked)

    def _add_tower(self, index: int, line: str, order: int) -> None:
        foot, height = self._supports[index].frame.origin, self._supports[index].height
        name = f'T{len(self._towers) + 1}'
        self._towers[index] = Tower(name, foot, float(height), line, order, self._file_at(foot))

    def _add_span(self, span: Span, name: str, line: str) -> None:
        shields = find_shields(span, self._hung, self._supports)

        def left_to_right(index: int) -> tuple[bool, float]:
            x, y, _ = self._hung[index].strand.curve.frame.origin
            return index in shields, x * span.heading[1] - y * span.heading[0]

        order = sorted(span.wires, key=left_to_right)
        paths = [self._hung[index].strand.sample(_STEP) for index in order]
        below = self._store.ground.elevation(np.concatenate(paths))
        grounds = np.split(below, np.cumsum([len(path) for path in paths]))
        for index, path, ground in zip(order, paths, grounds):
            place = _Place(f'W{len(self.wires) + 1}', name, line, span.heading, index in shields)
            self.wires[index] = self._wire(self._hung[index], place, path, ground)

    def _wire(self, hung: Hung, place: '_Place', curve: np.ndarray, ground: np.ndarray) -> Wire:
        strand = hung.strand
        way = 1 if strand.curve.frame.heading @ place.heading > 0 else -1
        curve, ground = curve[::way], ground[::way]
        first, second = (None if i is None else self._towers[i].name for i in hung.towers[::way])
        heights = curve[:, 2] - strand.half_size[1] - ground
        lowest = np.nan_to_num(heights, nan=np.inf).argmin()
        return Wire(
            name=place.name,
            span=place.span,
            line=place.line,
            towers=(first, second),
            is_shield=place.is_shield,
            curve=curve,
            ground=ground,
            length=float(np.linalg.norm(np.diff(curve, axis=0), axis=1).sum()),
            catenary_constant=strand.curve.constant,
            sag=strand.curve.sag(strand.start, strand.end),
            swing=way * float(np.degrees(strand.curve.swing)),
            fit_error=strand.error,
            bundle_radius=float(np.hypot(*strand.half_size)),
            points=strand.points,
            longest_gap=float(strand.longest_gap),
            least_height=float(heights[lowest]),
            least_height_at=curve[lowest],
        )

    def _encroachment(self, obstacle: Obstacle, name: str) -> Encroachment:
        point = obstacle.nearest
        wire, position = self.wires[point.wires[0]], point.xyz[0]
        on_wire = self.hardware.wires.strands[point.wires[0]].nearest(point.xyz)[0]
        return Encroachment(
            name=name,
            code=obstacle.code,
            class_name=asprs.name_of(obstacle.code),
            position=position,
            wire_position=on_wire,
            distance=float(point.distances[0]),
            vertical=float(on_wire[2] - position[2]),
            horizontal=float(np.hypot(*(on_wire - position)[:2])),
            wire=wire.name,
            span=wire.span,
            along=float(np.hypot(*(on_wire - wire.curve[0])[:2])),
            points=obstacle.points,
            file=self._survey.files[point.files[0]],
        )

    def _doubts(self, strays: list[Obstacle], clearance: float) -> list[doubts.Doubt]:
        found = list(doubts.unfitted_wires(self._store, self.hardware))
        found += doubts.idle_towers(self._structures, self.hardware)
        found += doubts.uneven_towers(self._hung, self._supports, self._towers)
        for span, group in groupby(self.wires, key=lambda index: self.wires[index].span):
            indices = list(group)
            found += doubts.loose_ends(
                [self._hung[index] for index in indices], span, self.hardware
            )
            wires = [self.wires[index] for index in indices]
            found += doubts.unseen_wires(wires)
            found += doubts.blind_stretches(wires, clearance, self._store)
        return [*found, *doubts.strays(strays, self.wires)]

    def _file_at(self, place: np.ndarray) -> str:
        return self._survey.files[self._store.file_at(place)]


@dataclass(frozen=True)
class _Place:
    """Where a wire belongs in the network."""

    name: str
    span: str
    line: str
    heading: np.ndarray
    is_shield: bool
