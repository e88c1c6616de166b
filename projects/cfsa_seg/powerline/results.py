"""What an inspection finds.

Every length is in metres, and so is every position: (x, y, z), as `CloudFile.chunks` gives it.
`Survey.to_own_coordinates` takes positions back to the files' own CRS and units.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Survey:
    """What was inspected."""

    files: list[str]
    crs: str | None  # Its name.
    unit: str  # Of the files' own x and y: 'm', 'ft', 'us-ft', 'deg' ...
    z_unit: str
    points: int  # Those that took part.
    left_out: int  # Withheld, noise, or without a position.
    to_own_coordinates: Callable[[np.ndarray], np.ndarray]  # (N, 3) to (N, 3)


@dataclass(frozen=True)
class Tower:
    """A tower or a pole."""

    name: str  # 'T1'
    position: np.ndarray  # Its centre, on the ground.
    height: float
    line: str | None  # 'L1', or None if no fitted wire reaches it.
    order: int | None  # Along its line, from 1.
    file: str


@dataclass(frozen=True)
class Wire:
    """One wire or bundle, in one span."""

    name: str  # 'W1'
    span: str  # 'S1', shared by the wires that hang side by side.
    line: str
    towers: tuple[str | None, str | None]  # At its start and end. None where the span is cut.
    is_shield: bool
    curve: np.ndarray  # (N, 3) evenly spaced points, from one attachment to the other.
    ground: np.ndarray  # (N,) z under `curve`. NaN where there are no ground points near.
    length: float  # Along the curve.
    catenary_constant: float
    sag: float  # Below the chord between the ends of `curve`.
    swing: float  # Degrees from the vertical; positive to the left, looking from its start.
    fit_error: float  # Root mean square.
    bundle_radius: float  # From `curve` to each conductor; 0 for a single one.
    points: int
    longest_gap: float  # Without points.
    least_height: float  # Over the ground. NaN if there is no ground under it.
    least_height_at: np.ndarray  # The point of `curve` where that is.


@dataclass(frozen=True)
class Encroachment:
    """An object within the clearance of a wire."""

    name: str  # 'E1', the nearest.
    code: int
    class_name: str
    position: np.ndarray  # Of its nearest point.
    wire_position: np.ndarray  # The nearest point of the wire.
    distance: float
    vertical: float  # Positive where the object is below the wire.
    horizontal: float
    wire: str
    span: str
    along: float  # In plan, from the wire's start.
    points: int  # Within the clearance.
    file: str


@dataclass(frozen=True)
class Unchecked:
    """A place where silence does not mean safe, such as a wire that could not be fitted."""

    name: str  # 'U1'
    reason: str  # A phrase for the reader.
    start: np.ndarray
    end: np.ndarray
    points: int
    file: str


@dataclass(frozen=True)
class Findings:
    survey: Survey
    clearance: float
    towers: list[Tower]
    wires: list[Wire]  # By line, then by span.
    encroachments: list[Encroachment]  # Nearest first.
    unchecked: list[Unchecked]
