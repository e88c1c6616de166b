"""Designs of towers and poles, standing at the origin with the line along x."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from .geometry import UP, hull, log_uniform, polyline, rectangle, truss

_FOOTING = -6.0  # Legs go on below the origin, to meet the ground on a slope.


@dataclass
class Design:
    """A structure, and the points (y, z) of it that carry insulators and shield wires."""

    bars: list[np.ndarray] = field(default_factory=list)
    faces: list[np.ndarray] = field(default_factory=list)
    phases: list[tuple[float, float]] = field(default_factory=list)
    shields: list[tuple[float, float]] = field(default_factory=list)
    insulator: float = 0.0  # Its length; negative for one that stands on its arm.
    half_base: float = 0.0
    is_pole: bool = False


def random_design(rng: np.random.Generator) -> Design:
    kinds = [lattice_mast, _cat_head, _portal, _tubular, pole]
    return kinds[rng.choice(len(kinds), p=[0.52, 0.12, 0.07, 0.11, 0.18])](rng)


def _arm_layout(rng: np.random.Generator, height: float) -> list[tuple[float, float, list[float]]]:
    """For each level, the arms' z, their reach, and the shares of it at which phases hang."""
    reach = height * rng.uniform(0.13, 0.24)
    gap = height * rng.uniform(0.12, 0.18)
    top = height * rng.uniform(0.8, 0.9)
    tip = 1.0 if rng.random() < 0.55 else rng.uniform(0.55, 0.8)
    kind = rng.random()
    if kind < 0.3:  # Donau.
        return [(top - gap * 1.3, reach * 1.5, [0.55 * tip, tip]), (top, reach * 1.15, [tip])]
    if kind < 0.42:  # Single level.
        return [(top, reach * 2, [0.36, 0.68, 1.0])]
    if kind < 0.6:  # Barrel.
        return [(top - gap * i, reach * share, [tip]) for i, share in enumerate((0.8, 1.1, 0.85))]
    levels, widening = (3 if kind < 0.93 else 4), rng.uniform(0.03, 0.25)  # Fir tree.
    gap *= 3 / levels
    return [(top - gap * i, reach * (0.8 + widening * i), [tip]) for i in range(levels)]


def _mast(
    rng: np.random.Generator, z: list[float], half_widths: list[float], y: float = 0
) -> list[np.ndarray]:
    """A square lattice through the given half widths, on four legs."""
    rings = [rectangle(half, half, level, y=y) for level, half in zip(z, half_widths)]
    footing = rings[0] + (rings[1] - rings[0]) * _FOOTING / z[1]
    bars = [np.stack([footing, rings[0]], axis=1)]
    slenderness, crossed = rng.uniform(0.9, 1.6), rng.random() < 0.75
    for low, high in pairwise(rings):
        width = (np.ptp(low[:, 0]) + np.ptp(high[:, 0])) / 2
        bars.append(truss(low, high, max(1.0, width * slenderness), crossed))
        bars.append(np.stack([low, high], axis=1))  # Legs are heavier than braces.
    # A level frame that stiffens the lowest joint.
    frame = (rings[1] + np.roll(rings[1], 1, axis=0)) / 2
    return [*bars, polyline(frame[[0, 1, 2, 3, 0, 2, 1, 3]])]


def _arm(root: float, reach: float, z: float, depth: float, blunt: float) -> np.ndarray:
    """A cross-arm from the side of a mast of half width `root` to y = `reach`."""
    y = np.copysign(root, reach)
    first = [[-root, y, z], [root, y, z], [root, y, z + depth], [-root, y, z + depth]]
    last = np.array([[side * root * blunt, reach, z] for side in (-1, 1, 1, -1)])
    panel = max(1.0, 1.6 * root)
    # The braced underside, often a walkway, gives most of an arm's returns.
    underside = truss(np.array(first[:2]), last[:2], panel, crossed=False)
    return np.concatenate([truss(np.array(first), last, panel, crossed=False), underside])


def lattice_mast(rng: np.random.Generator) -> Design:
    height = float(rng.triangular(15, 40, 70))
    arms = _arm_layout(rng, height)
    base = height * rng.uniform(0.055, 0.12)
    neck = min(base * 0.6, height * rng.uniform(0.018, 0.035))
    waist, head = min(z for z, _, _ in arms), max(z for z, _, _ in arms)
    knee = rng.uniform(0.25, 0.45)
    levels = [0, waist * knee, waist, head, height]
    flared = (base + (neck - base) * knee) * rng.uniform(0.75, 1)
    halves = [base, flared, neck, neck * 0.7, neck * rng.uniform(0.05, 0.5)]
    design = Design(_mast(rng, levels, halves), half_base=base)
    design.insulator = height * rng.uniform(0.045, 0.085)
    depth, blunt = height * rng.uniform(0.025, 0.06), rng.uniform(0, 0.7)
    staggered = len(arms) == 3 and rng.random() < 0.15  # One circuit, on alternate sides.
    for level, (z, reach, shares) in enumerate(arms):
        root = float(np.interp(z, levels, halves))
        for side in [(-1) ** level] if staggered else [-1, 1]:
            design.bars.append(_arm(root, side * reach, z, depth, blunt))
            design.phases += [(side * reach * share, z) for share in shares]
    if rng.random() < 0.5:
        reach, z = height * rng.uniform(0.06, 0.2), height * rng.uniform(0.95, 0.99)
        for side in (-1, 1):
            design.bars.append(_arm(neck * 0.4, side * reach, z, height - z, blunt))
            design.shields.append((side * reach, z - rng.uniform(0, 0.4)))
    elif rng.random() < 0.9:
        design.shields.append((0, height))
    return design


def _add_bridge(design: Design, reach: float, z: float, posts: float, half: float) -> None:
    """Add a girder that carries three phases side by side, with a peak above each post."""
    section = np.array([[-half, 0, z], [half, 0, z], [half, 0, z + half], [-half, 0, z + half]])
    across = np.array([0, reach, 0])
    design.bars.append(truss(section - across, section + across, 2.5 * half, crossed=False))
    design.phases += [(-reach, z), (0, z), (reach, z)]
    for y in (-posts, posts):
        peak = rectangle(0.05, 0.05, z * 1.13, y=y * 1.1)
        design.bars.append(truss(rectangle(half, half, z + half, y=y), peak, 1.5, crossed=False))
        design.shields.append((y * 1.1, z * 1.13))


def _cat_head(rng: np.random.Generator) -> Design:
    z = rng.uniform(18, 50)
    base, neck, half = z * rng.uniform(0.08, 0.14), z * 0.035, z * rng.uniform(0.015, 0.025)
    waist, reach = z * rng.uniform(0.55, 0.72), z * rng.uniform(0.2, 0.4)
    body = _mast(rng, [0, waist * 0.4, waist], [base, 0.6 * base + 0.4 * neck, neck])
    design = Design(body, insulator=z * rng.uniform(0.06, 0.11), half_base=base)
    bulge = rng.uniform(0.35, 0.7)
    for side in (-1, 1):
        hip = rectangle(neck, neck / 2, waist, y=side * neck / 2)
        elbow = rectangle(half, half, (waist + z) / 2, y=side * reach * bulge)
        shoulder = rectangle(half, half / 2, z, y=side * reach * 0.55)
        design.bars += [truss(hip, elbow, 2), truss(elbow, shoulder, 2, crossed=False)]
    _add_bridge(design, reach, z, reach * 0.55, half)
    return design


def _portal(rng: np.random.Generator) -> Design:
    z = rng.uniform(12, 32)
    posts, half = z * rng.uniform(0.14, 0.26), z * rng.uniform(0.015, 0.03)
    design = Design(insulator=z * rng.uniform(0.07, 0.12), half_base=posts)
    latticed = rng.random() < 0.6
    for y in (-posts, posts):
        if latticed:
            design.bars += _mast(rng, [0, z / 2, z], [2 * half, 1.5 * half, half], y)
        else:
            _add_tube(design, z, half * 0.7, y)
    _add_bridge(design, 2 * posts, z, posts, half if latticed else half / 3)
    return design


def _add_tube(design: Design, height: float, radius: float, y: float = 0) -> None:
    angles = np.arange(8) * np.pi / 4
    ring = radius * np.stack([np.cos(angles), np.sin(angles), np.zeros(8)], axis=1)
    foot, top = np.array([0, y, _FOOTING]), np.array([0, y, height])
    design.faces.append(hull(foot + ring, top + ring * 0.4))
    design.bars.append(np.stack([foot + ring[::2], top + ring[::2] * 0.4], axis=1))


def _tubular(rng: np.random.Generator) -> Design:
    height = rng.uniform(16, 58)
    radius = height * rng.uniform(0.015, 0.026)
    design = Design(shields=[(0, height)], insulator=height * 0.05, half_base=radius)
    _add_tube(design, height, radius)
    sides, lift = [-1, 1] if rng.random() < 0.75 else [1], rng.uniform(0, 1.5)
    for z, reach, shares in _arm_layout(rng, height):
        for y in np.multiply(sides, reach * 0.7):
            design.bars.append(polyline([[-0.2, 0, z - lift], [0, y, z], [0.2, 0, z - lift]]))
            design.phases += [(y * share, z) for share in shares]
    return design


def pole(rng: np.random.Generator) -> Design:
    height, reach = log_uniform(rng, 8, 17), rng.uniform(0.6, 2)
    design = Design(insulator=rng.choice([-0.25, 0.5]), half_base=0.3, is_pole=True)
    kind = rng.random()
    # One post, an H frame, or an A frame.
    feet = [0.0] if kind < 0.7 else [-reach * 0.6, reach * 0.6]
    for y in feet:
        top = (0, y if kind < 0.88 else 0, height)
        design.bars += [polyline([(0, y, _FOOTING), top])] * 3
    if rng.random() < 0.2:  # A transformer.
        low = height * 0.65
        design.faces.append(hull(rectangle(0.4, 0.4, low, 0.5), rectangle(0.4, 0.4, low + 1, 0.5)))
    spacings: list[list[float]] = [[-1, 0, 1], [-1, 1], [-1, -0.4, 0.4, 1], [0.2]]
    shares = spacings[rng.choice(4, p=[0.6, 0.15, 0.1, 0.15])]
    for level in range(rng.choice([1, 2, 3], p=[0.65, 0.25, 0.1])):
        z = height - 0.1 - 1.1 * level
        ends = np.array([[0, shares[0] * reach, 0], [0, shares[-1] * reach, 0]]) + z * UP
        design.bars += [polyline(ends), polyline([ends[0], (z - 0.6) * UP, ends[1]])]
        design.phases += [(share * reach, z) for share in shares]
    return design
