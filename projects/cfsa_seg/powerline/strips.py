"""The points along a straight street line, and the signs of posts among them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from . import codes
from .catenary import Frame
from .clusters import thinned
from .grid import Points, cells_near
from .store import Store

STEP = 0.5  # Between the stations, where poles may stand.
HALF_WIDTH = 5.0
_GROUND_STEP = 2.0
_LOWEST = 1.2
_HIGHEST = 1.45  # As a share of the usual height of a pole.
# What a point on a wire says for it, as a log likelihood ratio.
SURE, _LONE, _PLAIN = 3.0, 1.8, 1.0
_COMPANY = (2, 8)  # Other points within a metre of a lone one, and at most of any that counts.
_MOST_IN_METRE = 3
_POST = 0.4  # Half the thickness of a post, with the noise.
_LEGS = 1.0  # From the middle of a frame of two posts.
_KNOWN = 6.0  # The log odds.
_AROUND = 4.0


@dataclass(frozen=True)
class Strip:
    """All is in the `frame`: along the line, to its left, and up."""

    frame: Frame
    stations: np.ndarray
    ground: np.ndarray  # At each station.
    points: Points  # Between the undergrowth and the tops of the poles.
    worths: np.ndarray  # As a point of a wire. 0 in thick foliage.
    poles: np.ndarray  # (N, 3) The feet of those that are known already, in the world's frame.

    @classmethod
    def load(
        cls, store: Store, frame: Frame, reach: float, height: float, poles: np.ndarray
    ) -> 'Strip':
        s = np.arange(-reach, reach, _GROUND_STEP)
        path = frame.to_world(np.outer(s, (1, 0, 0)))
        ground = store.ground.elevation(path) - frame.origin[2]
        known = np.isfinite(ground)
        ground = np.interp(s, s[known], ground[known]) if known.any() else 0 * s - height
        box = np.array([[-reach, -HALF_WIDTH, -np.inf], [reach, HALF_WIDTH, np.inf]])
        parts, extent = [], [0.0]
        for cell in sorted(cells_near(path, HALF_WIDTH + _GROUND_STEP)):
            for grid in (store.ground.grid, store.things):
                part = grid.load(cell)
                part = part[frame.near_box(part.xyz, box, 0)]
                part = Points(frame.to_local(part.xyz), part.codes, part.files)
                along = part.xyz[:, 0]
                extent += [along.min(initial=0), along.max(initial=0)]
            above = part.xyz[:, 2] - np.interp(along, s, ground)
            parts.append(part[(above > _LOWEST) & (above < _HIGHEST * height + 1)])
        points = Points.join(parts)
        points = points[np.argsort(points.xyz[:, 0], kind='stable')]
        stations = STEP * np.arange(min(extent) // STEP, max(extent) // STEP + 2)
        return cls(frame, stations, np.interp(stations, s, ground), points, _worths(points), poles)

    def turned(self, frame: Frame) -> 'Strip':
        """In a frame that differs a little."""
        xyz = frame.to_local(self.frame.to_world(self.points.xyz))
        return replace(self, frame=frame, points=replace(self.points, xyz=xyz))

    def ground_at(self, s: np.ndarray) -> np.ndarray:
        return np.interp(s, self.stations, self.ground)

    def sample(self, is_wanted: np.ndarray) -> np.ndarray:
        """The indices of the likeliest few of some points in each metre, in order along it."""
        indices = np.flatnonzero(is_wanted & (self.worths > 0))
        metres = np.maximum.accumulate(np.floor(self.points.xyz[indices, 0]))
        chance = np.random.default_rng(0).random(len(indices))
        order = np.lexsort([chance, -self.worths[indices], metres])
        rank = np.arange(len(order)) - np.searchsorted(metres, metres)
        return np.sort(indices[order[rank < _MOST_IN_METRE]])

    def posts(self, middle: float, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """At each station, the log odds that points there are a pole's, and their own s.

        A pole and its arms are flat across the line, so their points crowd at one s.
        """
        points = self.points[np.abs(self.points.xyz[:, 1] - middle) < max(reach, _LEGS) + _POST]
        points = points[np.sort(thinned(points.xyz, 0.3))]
        odds, places = np.zeros(len(self.stations)), self.stations
        # The points; how many a station has by chance at least; and the most that they can say.
        kinds = [(points, 0.15, 4), (points[points.has_code(codes.TOWERS)], 0.03, 6)]
        for own, least, most in kinds:
            s = own.xyz[:, 0]
            low, high = np.searchsorted(s, self.stations + [[-_POST], [_POST]])
            first, last = np.searchsorted(s, self.stations + [[-_AROUND], [_AROUND]])
            count = high - low
            usual = (last - first - count) * _POST / (_AROUND - _POST) + least
            ratio = np.maximum(count / usual, 1)
            # Foliage is lumpy, which makes a crowd less of a surprise.
            said = ((count * np.log(ratio) - usual * (ratio - 1)) / (1 + usual)).clip(max=most)
            odds += said
            sums = np.append(0, np.cumsum(s))
            places = np.where(said > 1, (sums[high] - sums[low]) / count.clip(1), places)
        along, across, _ = self.frame.to_local(self.poles).T
        for place in along[np.abs(across - middle) < _LEGS]:
            is_at = np.abs(self.stations - place) <= STEP / 2
            places = np.where(is_at & (odds < _KNOWN), place, places)
            odds[is_at] += _KNOWN
        is_peak = odds == ndimage.maximum_filter1d(odds, 5)
        return np.where(is_peak, odds, odds / 2), places


def _worths(points: Points) -> np.ndarray:
    is_wire = points.has_code(codes.WIRES)
    worths = np.where(is_wire, SURE, 0.0)
    others = np.flatnonzero(~is_wire)
    # Where cubes are full there is no need to count.
    cubes = np.unique(points.xyz[others] // 1 @ (2**20, 2**10, 1), False, True, True)
    sparse = others[cubes[2][cubes[1]] <= _COMPANY[1]]
    tree = KDTree(points.xyz[others], balanced_tree=False, compact_nodes=False)
    few, many = tree.query(points.xyz[sparse], np.add(_COMPANY, 2), distance_upper_bound=1)[0].T
    worths[sparse] = np.where(np.isinf(few), _LONE, _PLAIN * np.isinf(many))
    return worths
