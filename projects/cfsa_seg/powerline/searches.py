"""Where to look for the wires that leave a tower, and what shape to expect of them."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from .catenary import Belief, Frame, Pin
from .grid import Cell, cells_near
from .joints import Fixing
from .patterns import Pattern
from .strands import Strand

REACH = (70.0, 250.0)  # Into a span of unknown length: 1.6 times the last one, within these.
MARGIN = 0.07  # Added to a wire's tolerance.
_STEEPEST_TURN = 1.4  # As tangents.
_STEEPEST_SLOPE = 0.7
_USUAL_SPAN = 250.0
_SHORTEST_SPAN = 15.0
_TOP_DOUBT = 0.4  # Of the height of a pole's top over its wires.
_BESIDE_TOP = 1.2
_TOP_WORTH = 1.8  # In points.
_MOST_TOPS = 8


class Search(ABC):
    """For wires that start at `pins`, as the `sources` end. `frame` looks along the new span."""

    least_worth: float

    def __init__(self, sources: list[Strand], pins: list[Pin], frame: Frame, model: Strand) -> None:
        self._sources, self._pins, self.frame = sources, pins, frame
        self.bend = 1 / (2 * model.curve.constant)
        self._swing = model.curve.swing * np.sign(model.curve.frame.heading @ frame.heading)
        starts = frame.to_local(np.array([pin.position for pin in pins]))[:, 1:]
        tolerance = np.median([one.tolerance for one in sources], axis=0) + MARGIN
        self.pattern = Pattern(starts, tolerance, -np.tan(self._swing))
        self.length = float(np.clip(1.6 * model.length, *REACH))

    @abstractmethod
    def cells(self) -> set[Cell]: ...

    @abstractmethod
    def _leeway(self, s: np.ndarray) -> np.ndarray:
        """How far (N, 2) the wires may be from their starts, sideways and in height."""

    @abstractmethod
    def _judge(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...

    @abstractmethod
    def _guesses(self) -> np.ndarray: ...

    @abstractmethod
    def _whole_bend(self, shape: np.ndarray) -> float: ...

    def _course(self, s: np.ndarray) -> np.ndarray:
        """The offsets (N, 3) that the shapes are added to."""
        return np.zeros((len(s), 3))

    def _to_local(self, xyz: np.ndarray) -> np.ndarray:
        local = self.frame.to_local(xyz)
        return local - self._course(local[:, 0])

    def could_hold(self, xyz: np.ndarray) -> np.ndarray:
        local, starts = self._to_local(xyz), self.pattern.starts
        s, across = local[:, 0], local[:, 1:]
        outside = np.abs(across - across.clip(starts.min(axis=0), starts.max(axis=0)))
        return (s > 0.5) & (s < self.length) & (outside < self._leeway(s)).all(axis=1)

    def run(self, xyz: np.ndarray, worths: np.ndarray, least_own: float) -> list[Strand]:
        """The wires whose own points are worth `least_own`, if all together are no accident."""
        pattern, local = self.pattern, self._to_local(xyz)
        shape, length, worth = pattern.search(local, worths, self._judge, self._guesses())
        # Among doubtful points, some always line up.
        if worth < self.least_worth + 0.5 * np.log1p((worths < 1).sum() / 4):
            return []
        owners = np.where(local[:, 0] <= length, pattern.owners(shape, local), -1)
        s = np.linspace(0, length if length < self.length else local[owners >= 0, 0].max(), 3)
        constant = 1 / (2 * max(self._whole_bend(shape), 1e-5))
        strands = []
        for number, (source, start) in enumerate(zip(self._sources, self._pins)):
            if worths[owners == number].sum() < least_own:
                continue
            path = np.column_stack([s, pattern.starts[number] + pattern.offsets(shape, s)])
            first, middle, last = self.frame.to_world(path + self._course(s))
            heading = (last - first)[:2] / np.hypot(*(last - first)[:2])
            pins = (start, Pin(middle, 0.1), Pin(last, 0.15))
            belief = Belief(constant, 0.2, self._swing, np.radians(3), pins=pins)
            strand = Strand.fit(xyz[owners == number], heading, source.tolerance, belief)
            strand = strand.between(*strand.curve.along(np.array([first, last])))
            strands.append(replace(strand, half_size=source.half_size, is_strung=True))
        return strands


class Beside(Search):
    """In a span with a fitted wire. Shapes are what sets the others apart from this guide."""

    least_worth = 1.2

    def __init__(self, sources: list[Strand], pins: list[Pin], frame: Frame, guide: Fixing) -> None:
        self._guide = guide.end.strand
        super().__init__(sources, pins, frame, self._guide)
        path = frame.to_local(self._guide.sample(2)[:: -guide.end.side])
        self._from_guide = self.pattern.starts - path[0, 1:]
        self._path = path - path[0]
        self.length = self._path[-1, 0]

    def cells(self) -> set[Cell]:
        return self._guide.cells(np.abs(self._from_guide[:, 0]).max() + 3)

    def _course(self, s: np.ndarray) -> np.ndarray:
        along, left, up = self._path.T
        return np.column_stack([0 * s, np.interp(s, along, left), np.interp(s, along, up)])

    def _leeway(self, s: np.ndarray) -> np.ndarray:
        return 1.5 + np.outer(0.2 * self.bend * s * max(self.length, _USUAL_SPAN), (0.5, 1))

    def _judge(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (drift, slope, bend), length, bow = shapes.T, self.length, self.pattern.bow
        aside, above = np.abs(self._from_guide).max(axis=0)
        # A wire above the guide may be a shield wire, which is tauter.
        bend_doubt = self.bend * (0.2 if self._from_guide[:, 1].max() > 1 else 0.04)
        # Where the guide is cut short, a tauter wire has not yet come back to it.
        end_doubt = 0.1 + 0.03 * above + 0.5 * bend_doubt * length * max(0, _USUAL_SPAN - length)
        misfits = [
            (drift + bow * bend * length) * length / (0.1 + 0.05 * aside + end_doubt * abs(bow)),
            (slope + bend * length) * length / end_doubt,
            bend / bend_doubt,
        ]
        costs = 0.25 * np.log1p(np.square(misfits)).sum(axis=0)
        is_possible = np.abs(misfits).max(axis=0) < 8
        return np.where(is_possible, costs, np.inf), np.full(len(shapes), length)

    def _guesses(self) -> np.ndarray:
        bends = self.bend * np.linspace(-0.35, 0.1, 46)
        return self.pattern.through(np.array([self.length, 0, 0]), bends)

    def _whole_bend(self, shape: np.ndarray) -> float:
        return self.bend + shape[2]


class Onward(Search):
    """Into an empty span. The wires may end at one of the `tops`, given from this tower's own."""

    least_worth = 3.2

    def __init__(
        self, sources: list[Strand], pins: list[Pin], frame: Frame, tops: np.ndarray
    ) -> None:
        super().__init__(sources, pins, frame, max(sources, key=lambda one: one.points))
        tops = tops @ frame.axes.T
        s = tops[:, 0]
        tops = tops[
            (s > _SHORTEST_SPAN)
            & (s < self.length)
            & (np.abs(tops[:, 1:]) < self._leeway(s)).all(axis=1)
        ]
        tops = tops[np.argsort(np.abs(tops[:, 1] / tops[:, 0]))[:_MOST_TOPS]]
        self._tops = tops[np.argsort(-tops[:, 0])]

    def cells(self) -> set[Cell]:
        half = self.length / 2
        return cells_near(self.frame.to_world(np.array([[half, 0, 0]])), half)

    def _leeway(self, s: np.ndarray) -> np.ndarray:
        return 1 + np.outer(s, (_STEEPEST_TURN, _STEEPEST_SLOPE))

    def _judge(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        drift, slope, bend = shapes.T
        ratio = np.log(np.maximum(bend / (1 + drift**2), 1e-9) / self.bend)
        at_tops, lengths = np.zeros(len(shapes)), np.full(len(shapes), self.length)
        for s, left, up in self._tops:  # The nearest comes last, and has the last word.
            is_beside = np.abs((drift + self.pattern.bow * bend * s) * s - left) < _BESIDE_TOP
            above = ((slope + bend * s) * s - up) / _TOP_DOUBT
            ends = is_beside & (np.abs(above) < 3)
            at_tops[is_beside & (above < -3)] += 2  # It would run through that pole.
            at_tops[ends], lengths[ends] = above[ends] ** 2 / 4 - _TOP_WORTH, s
        costs = 0.3 * ratio**2 + 0.4 * (np.abs(drift) > 0.03) + at_tops
        is_possible = (np.abs(drift) < _STEEPEST_TURN) & (np.abs(ratio) < 1.6)
        return np.where(is_possible, costs, np.inf), lengths

    def _guesses(self) -> np.ndarray:
        bends = self.bend * np.geomspace(0.3, 3.3, 30)
        return np.vstack(
            [np.empty((0, 3)), *(self.pattern.through(top, bends) for top in self._tops)]
        )

    def _whole_bend(self, shape: np.ndarray) -> float:
        return shape[2] / (1 + shape[0] ** 2)
