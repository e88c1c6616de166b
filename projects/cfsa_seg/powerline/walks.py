"""The likeliest row of poles along a straight line, by dynamic programming.

Each station keeps the best way to reach a pole there. From the promising ones, parabolas are drawn
through the points ahead, and each is tried with its next pole at every station. Scores are log
likelihood ratios, and the wires of a span count together, by their cross-section.
"""

import numpy as np

from ..compiling import kernel
from .strips import STEP, SURE

PIXEL = 0.04  # Of the picture of a cross-section.
SAG = 0.025  # The usual share of the span,
SAG_DOUBT = 0.45  # and the spread of its logarithm.
HEIGHT_DOUBT = 0.12  # As a share of the usual height.
SHORTEST = 12.0
_SPAN_DOUBT = 0.3
_LONGEST = 2.2  # Times the usual span.
_POLE = 5.0  # The cost of one more.
_BEAM = 7.0  # A pole this much worse than a neighbour is given up.
_DRAWS = 500


@kernel
def walk(
    points: np.ndarray,
    stations: np.ndarray,
    section: np.ndarray,
    levels: np.ndarray,
    usual: np.ndarray,
    first: np.ndarray,
    chance: np.ndarray,
) -> np.ndarray:
    """From s = 0 onwards. Return the station and the height of each pole, and the bend before it.

    Args:
        points: (N, 4) s, left, up and worth, by s.
        stations: (M, 2) The ground and the odds of a post. A row at M is at the survey's edge.
        section: The score of a point at each offset from the curve, which is at its middle.
        levels: The heights of the wires over the curve.
        usual: The span, the curve's height at a pole, and its bow for each metre that it sags.
        first: The height, slope and bend at s = 0, and the s of its two poles.
        chance: (draws, 8) Random numbers from 0 to 1.
    """
    count, (span, height, bow) = len(stations), (usual[0], usual[1], usual[2])
    scores = np.full(count + 1, -np.inf)
    ways = np.zeros((count + 1, 4))  # The last pole's station and height, this one's, the bend.
    near, s = int(span / 3 / STEP), points[:, 0].copy()
    # A curve that runs on past its pole meets other wires' points, so a lead is worth less ahead.
    leads = np.append(0, np.cumsum(points[:, 3]))[np.searchsorted(s, np.arange(count) * STEP)] / 3
    for start in range(count - 2):
        low, high = max(start - near, 0), min(start + near, count)
        rivals = scores[low:high] - np.maximum(leads[low:high] - leads[start], 0)
        if start and not scores[start] > rivals.max() - _BEAM - stations[start, 1]:
            continue
        origin, last = start * STEP, min(start + int(_LONGEST * span / STEP), count)
        ahead = np.searchsorted(s, origin)
        for draw in range((_DRAWS if abs(bow) < 0.1 else 2 * _DRAWS) if start else 1):
            if start:
                z, slope, bend, length = _drawn(
                    points, s, stations, levels, usual, start, ways[start, 2], chance[draw]
                )
                # The last span may have had too few points to say how high this pole is.
                step = abs(z - ways[start, 2])
                score, back = scores[start] - min(50 * step**2, 2.5 + 2 * step), 0.0
                if not 0.2 * SAG < bend * length / 4 < 3 * SAG:
                    continue
            else:
                z, slope, bend, back, length = first[0], first[1], first[2], first[3], first[4]
                score = 0.0
            i = ahead
            for end in range(start + 1, last + 1):
                run = (end - start) * STEP
                while i < len(s) and s[i] < origin + run:
                    t = s[i] - origin
                    left = points[i, 1] - bow * bend * (t - back) * (length - t)
                    up = points[i, 2] - z - (slope + bend * t) * t
                    row = int(left / PIXEL + section.shape[0] / 2)
                    column = int(up / PIXEL + section.shape[1] / 2)
                    if 0 <= row < section.shape[0] and 0 <= column < section.shape[1]:
                        # Only doubtful points count against a curve that passes near them.
                        value = section[row, column]
                        score += points[i, 3] * (value if points[i, 3] < SURE else max(value, 0))
                    i += 1
                top, hope = z + (slope + bend * run) * run, score
                if end == count:
                    hope -= _surprise(bend * max(span, run) / 4 / SAG, SAG_DOUBT)
                    hope -= _surprise(max(run / span, 1), _SPAN_DOUBT)
                    tall = (top - stations[-1, 0]) / height - 1
                    hope -= (max(tall, -tall - 0.3, 0) / HEIGHT_DOUBT) ** 2 / 2
                else:
                    hope += stations[end, 1] - _POLE
                    if hope < scores[end] or (start and run < SHORTEST):
                        continue
                    hope -= ((top - stations[end, 0]) / height - 1) ** 2 / HEIGHT_DOUBT**2 / 2
                    if start:
                        hope -= (bow * bend * (run - length) * run / 0.3) ** 2
                        hope -= _surprise(bend * run / 4 / SAG, SAG_DOUBT)
                        hope -= _surprise(run / span, _SPAN_DOUBT)
                if hope > scores[end]:
                    scores[end] = hope
                    ways[end, 0], ways[end, 1], ways[end, 2], ways[end, 3] = start, z, top, bend
    # A line that stops does so at a pole, which costs no more than it would by the edge.
    scores[count] += 1
    end, poles, found = int(scores.argmax()), np.empty((count, 3)), 0
    while end:
        poles[found, 0], poles[found, 1], poles[found, 2] = end, ways[end, 2], ways[end, 3]
        found, end = found + 1, int(ways[end, 0])
    return poles[:found][::-1]


@kernel
def _surprise(ratio: float, doubt: float) -> float:
    return (np.log(ratio) / doubt) ** 2 / 2


@kernel
def _drawn(
    points: np.ndarray,
    s: np.ndarray,
    stations: np.ndarray,
    levels: np.ndarray,
    usual: np.ndarray,
    start: int,
    z: float,
    chance: np.ndarray,
) -> tuple[float, float, float, float]:
    """The height, slope and bend at a pole of a parabola through a few points, and its length."""
    origin, length = start * STEP, usual[0] * (0.55 + chance[0])
    low, high = np.searchsorted(s, origin + 1), np.searchsorted(s, origin + length)
    bend = 4 * SAG * (0.4 + 1.3 * chance[1]) / length
    if high - low < 3 or chance[2] < 0.1:
        ground = stations[min(start + int(length / STEP), len(stations) - 1), 0]
        run, up = length, ground + usual[1] * (0.85 + 0.3 * chance[3])
        if high > low and chance[4] < 0.7:
            i = low + int(chance[5] * (high - low))
            run, up = s[i] - origin, points[i, 2] - levels[int(chance[6] * len(levels))]
        return z, (up - z) / run - bend * run, bend, length
    # One point from each third, each taken to be of any of the wires.
    i, j, k = (
        low + int((high - low) * chance[3] / 3),
        low + int((high - low) * (1 + chance[4]) / 3),
        low + int((high - low) * (2 + chance[5]) / 3),
    )
    a, b, c = s[i] - origin, s[j] - origin, s[k] - origin
    u = points[i, 2] - levels[int(chance[1] * len(levels))]
    v = points[j, 2] - levels[int(chance[6] * len(levels))]
    w = points[k, 2] - levels[int(chance[7] * len(levels))]
    if chance[2] < 0.65:
        a, u = 0.0, z
    bend = ((w - v) / (c - b) - (v - u) / (b - a)) / (c - a)
    slope = (w - u) / (c - a) - bend * (a + c)
    return u - (slope + bend * a) * a, slope, bend, length
