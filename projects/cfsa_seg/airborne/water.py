"""Lakes, rivers and the sea, and the bridges over them or over dry valleys and roads."""

import numpy as np

from ..synthetic.geometry import direction, log_uniform
from . import labels as lb
from .landforms import inside_blob, levelling, valley
from .patch import Patch, ramp


def add_water(patch: Patch) -> None:
    rng = patch.rng
    along, _ = patch.axes(patch.spot(0.3), rng.uniform(0, 2 * np.pi))
    winding = rng.choice([0, 1, 1, 1]) * rng.uniform(3, 25)  # Canals and quays are straight.
    along = along + winding * (patch.noise(90) + 0.15 * patch.noise(15))
    match rng.choice(['lake', 'river', 'sea', 'sea']):
        case 'lake':
            flood(patch, inside_blob(patch, 8, 150))
        case 'river':
            flood(patch, log_uniform(rng, 2, 60) - np.abs(along))
        case 'sea':
            flood(patch, along, swell=log_uniform(rng, 0.04, 0.3))


def flood(patch: Patch, inside: np.ndarray, swell: float = 0, quay: bool = False) -> None:
    """Put level water where the distance `inside` is positive, and bring the banks down to it."""
    rng = patch.rng
    shore = (np.abs(inside) < 6) & patch.surveyed
    if not shore.any():
        return
    freeboard = log_uniform(rng, 0.8 if quay else 0.25, 3)
    level = np.quantile(patch.ground[shore], 0.05) - freeboard
    bank = freeboard * (
        0.2 if quay else log_uniform(rng, 3 if swell else 0.3, 40)
    )  # Up to a beach.
    lift = levelling(patch, inside + bank, level + freeboard)
    lift = np.maximum(lift, level + freeboard - patch.ground)  # No land lies below the water.
    patch.reshape(lift - freeboard * ramp(1 + inside / bank))
    patch.ground[inside > 0] = level

    offshore = patch.sample(inside)
    overhanging = patch.has(lb.VEGETATION) & (patch.xyz[:, 2] > level + 1 + 2 * offshore)
    rows = np.flatnonzero((offshore > 0) & ~overhanging)
    waves = patch.noise(rng.uniform(3, 14)) + rng.random() * patch.noise(rng.uniform(20, 60))
    waves *= (swell + rng.uniform(0, 0.012)) * ramp(inside / 15)
    chop = rng.normal(0, swell * rng.uniform(0.1, 0.5), len(rows))
    patch.resurface(rows, level + patch.sample(waves, patch.xyz[rows]) + chop, lb.WATER)
    if swell:  # The tide leaves a beach bare.
        beach = (patch.sample(inside) > -rng.uniform(5, 40)) & ~patch.has(lb.WATER, lb.GROUND)
        rows = np.flatnonzero(beach)
        patch.resurface(rows, patch.sample(patch.ground, patch.xyz[rows]), lb.GROUND)

    rows = np.flatnonzero(patch.has(lb.WATER))
    lots = rng.random(len(rows))
    echoes = _surf(patch, inside) if swell and rng.random() < 0.7 else _echoes(patch, inside)
    patch.keep_among(rows, lots < patch.sample(echoes, patch.xyz[rows]))


def _surf(patch: Patch, inside: np.ndarray) -> np.ndarray:
    """The share of pulses that are returned: all by foam, which thins out away from the shore."""
    rng = patch.rng
    streaks = patch.noise(log_uniform(rng, 10, 50)) + rng.uniform(0.4, 1) * patch.noise(3)
    foam = streaks + rng.uniform(1, 2.5) - inside / log_uniform(rng, 20, 120)
    return rng.uniform(0.85, 1.3) * ramp(log_uniform(rng, 0.6, 5) * foam) + 0.01


def _echoes(patch: Patch, inside: np.ndarray) -> np.ndarray:
    """The share of pulses that water returns: most under the aircraft, and in the shallows."""
    rng = patch.rng
    _, off_track = patch.axes(patch.spot(), rng.uniform(0, np.pi))
    glint = np.exp(-((off_track / log_uniform(rng, 15, 300)) ** 2))
    ripples = patch.noise(log_uniform(rng, 8, 80)) + 0.4 * patch.noise(4)
    shallows = rng.choice([0, 1]) * np.exp(-inside.clip(0) / log_uniform(rng, 1, 40))
    share = np.maximum(glint * ramp(ripples + rng.uniform(-0.3, 2.5)), shallows)
    strength = rng.choice([0, 1, 1, 1]) * min(1, log_uniform(rng, 0.1, 2))  # Still water is dark.
    return share * strength + log_uniform(rng, 0.001, 0.05)


def add_bridge(patch: Patch) -> None:
    """A straight road on a deck across a valley, a river or level ground."""
    rng = patch.rng
    pulses = patch.xyz[patch.returns[:, 0] >= patch.returns[:, 1]]  # Before water swallows them.
    centre, heading = patch.spot(0.2), rng.uniform(0, np.pi)
    kind = rng.choice(['valley', 'river', 'river', 'canal', 'canal', 'flyover'])
    shortest = 2 + 3 * patch.frame.density**-0.5
    half_length = log_uniform(rng, shortest, 15 if kind == 'canal' else 70)
    half_width = min(log_uniform(rng, 1.8, 14), 2 * half_length)
    along, across = patch.axes(centre, heading)
    skewed = along + across * rng.normal(0, 0.25)  # Across what the bridge crosses.
    ends = patch.terrain().elevation(centre + np.outer((-1, 1), direction(heading)) * half_length)
    grade = np.clip((ends[1] - ends[0]) / (2 * half_length), -0.06, 0.06)

    rise = rng.uniform(4.5, 9) if kind == 'flyover' else rng.choice([0, 2.5 * rng.random() ** 2])
    descent = np.sqrt(along**2 + half_length**2) - half_length
    road = ends.mean() + grade * along + (rise - rng.uniform(0.03, 0.07) * descent).clip(0)
    if kind == 'valley' or (kind == 'river' and rng.random() < 0.7):
        depth = min(45, 2 + half_length * rng.uniform(0.1, 0.7))
        patch.reshape(valley(patch, skewed, half_length, depth))
    abutment = half_length * rng.uniform(0.05, 0.3)
    if kind == 'river':
        flood(patch, (half_length - abutment) * rng.uniform(0.5, 1) - np.abs(skewed))
    if kind == 'canal':
        abutment = patch.cell
        flood(patch, half_length - np.abs(skewed), quay=True)
    approach = ramp((np.abs(skewed) - half_length) / abutment + 1)
    on_road = np.minimum(half_width + 1 - np.abs(across), half_length + 90 - np.abs(along))
    patch.reshape(levelling(patch, on_road, road) * approach)
    spanned = (np.abs(skewed) < half_length + 2) & (road - patch.ground > 0.7)
    road_end = half_length + rng.choice([3, 90]) - np.abs(skewed)  # Often there is no new road.
    paved = np.minimum.reduce([half_width - np.abs(across), on_road, road_end])
    _lay_deck(patch, pulses, paved, road, spanned)


def _lay_deck(
    patch: Patch, pulses: np.ndarray, inside: np.ndarray, road: np.ndarray, spanned: np.ndarray
) -> None:
    """The road takes the real `pulses`, or a change of scan pattern would give it away."""
    rng = patch.rng
    depth = patch.sample(inside)
    # Slanted pulses reach a little way under the deck's edges.
    under = patch.has(lb.GROUND, lb.WATER) & spanned.take(patch.cells(patch.xyz))
    under &= depth < rng.uniform(0, 0.25) * (patch.sample(road) - patch.xyz[:, 2])
    patch.keep((depth <= 0) | under)

    xyz = pulses[patch.sample(inside, pulses) > 0]
    xyz[:, 2] = patch.sample(road, xyz) + rng.normal(0, rng.uniform(0.005, 0.04), len(xyz))
    labels = np.where(patch.sample(spanned, xyz) > 0.5, lb.BRIDGE, lb.GROUND)
    rim = (labels == lb.BRIDGE) & (patch.sample(inside, xyz) < 0.3)
    lots = rng.random(len(xyz))
    girder = rim & (lots > rng.uniform(0.6, 1.2))
    xyz[girder, 2] -= rng.uniform(0, 1.2, girder.sum())
    railing = rim & (lots < rng.uniform(-0.3, 0.6))
    xyz[railing, 2] += rng.uniform(0.5, 1.2, railing.sum())
    labels[railing] = lb.OTHER
    patch.append(xyz, labels)
