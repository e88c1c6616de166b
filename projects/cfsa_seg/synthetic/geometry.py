"""Small shapes and random draws that the generators share."""

import numpy as np
from numpy.typing import ArrayLike

UP = np.array([0.0, 0.0, 1.0])
SQUARE = np.array([[-1.0, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]])


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def unit_vectors(rng: np.random.Generator, count: int) -> np.ndarray:
    vectors = rng.standard_normal((count, 3))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def direction(heading: float) -> np.ndarray:
    """The level unit vector (2,) at an angle from the x axis."""
    return np.array([np.cos(heading), np.sin(heading)])


def place(local: ArrayLike, origin: ArrayLike, heading: float) -> np.ndarray:
    """Turn points (..., 3) about the vertical, then move them to `origin`."""
    cos, sin = direction(heading)
    return np.asarray(local) @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) + origin


def enumerate_repeats(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For counts (2, 3), the owners (0, 0, 1, 1, 1) and ranks (0, 1, 0, 1, 2) of their items."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]


def rectangle(half_x: float, half_y: float, z: float, x: float = 0, y: float = 0) -> np.ndarray:
    """The corners (4, 3) of a level rectangle."""
    return SQUARE * (half_x, half_y, 0) + (x, y, z)


def hull(bottom: np.ndarray, top: np.ndarray) -> np.ndarray:
    """The triangles (T, 3, 3) of the sides between two convex rings of corners, and of the lid."""
    next_bottom, next_top = np.roll(bottom, -1, axis=0), np.roll(top, -1, axis=0)
    hub = np.broadcast_to(top[0], top[2:].shape)
    fans = [(bottom, next_bottom, next_top), (bottom, next_top, top), (hub, top[1:-1], top[2:])]
    return np.concatenate([np.stack(corners, axis=1) for corners in fans])


def box(
    half_x: float, half_y: float, low: float, high: float, x: float = 0, y: float = 0
) -> np.ndarray:
    """The triangles of an upright box with no underside."""
    return hull(rectangle(half_x, half_y, low, x, y), rectangle(half_x, half_y, high, x, y))


def polyline(points: ArrayLike) -> np.ndarray:
    """The segments (S, 2, 3) between consecutive points."""
    points = np.asarray(points, dtype=float)
    return np.stack([points[:-1], points[1:]], axis=1)


def hanging(start: np.ndarray, end: np.ndarray, sag: float, pieces: int) -> np.ndarray:
    """The segments of a cable. At these sags a parabola is a catenary to a few centimetres."""
    along = np.linspace(0, 1, pieces + 1)[:, None]
    return polyline(start + along * (end - start) - 4 * sag * along * (1 - along) * UP)


def truss(first: np.ndarray, last: np.ndarray, panel: float, crossed: bool = True) -> np.ndarray:
    """The bars (S, 2, 3) of a girder between two rings of corners, braced every `panel` metres."""
    panels = max(1, round(float(np.linalg.norm((last - first).mean(axis=0))) / panel))
    rings = np.linspace(first, last, panels + 1)
    turned = np.roll(rings, -1, axis=1)
    bars = [(first, last), (last, turned[-1])]
    step = 1 if crossed else 2
    bars.append((rings[:-1:step], turned[1::step]))
    bars.append((turned[step - 1 : -1 : step], rings[step::step]))
    return np.concatenate([np.stack(ends, axis=-2).reshape(-1, 2, 3) for ends in bars])
