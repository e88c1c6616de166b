"""Finding the points near a path, many thousand times over."""

import numpy as np

from ..compiling import kernel

_SIDE = 3.0
_NONE = np.empty(0, np.int64)


class Columns:
    """Points sorted into square columns. A tree is slower to ask about hundreds of places."""

    def __init__(self, xyz: np.ndarray) -> None:
        x, y = np.floor(xyz[:, :2] / _SIDE).astype(np.int64).T
        keys = x * 2**32 + y
        self._order = np.argsort(keys)
        self._ranks = np.argsort(self._order)
        self._keys, self._xyz = keys[self._order], xyz[self._order]
        self._is_found = np.zeros(len(xyz), bool)  # Scratch space.

    def near(self, path: np.ndarray, radius: float, also: np.ndarray = _NONE) -> np.ndarray:
        """The sorted indices of the points within `radius` of `path` (N, 3), and of `also`."""
        found = _near(self._keys, self._xyz, path, float(radius), self._ranks[also], self._is_found)
        indices = self._order[found]
        indices.sort()
        return indices


@kernel
def _near(
    keys: np.ndarray,
    xyz: np.ndarray,
    path: np.ndarray,
    radius: float,
    also: np.ndarray,
    is_found: np.ndarray,
) -> np.ndarray:
    found, count = np.empty(len(xyz), np.int64), 0
    for i in also:
        if not is_found[i]:
            is_found[i], found[count] = True, i
            count += 1
    for place in range(len(path)):
        x, y, z = path[place, 0], path[place, 1], path[place, 2]
        bottom, top = int((y - radius) // _SIDE), int((y + radius) // _SIDE)
        for row in range(int((x - radius) // _SIDE), int((x + radius) // _SIDE) + 1):
            i = np.searchsorted(keys, row * 2**32 + bottom)
            while i < len(keys) and keys[i] <= row * 2**32 + top:
                square = (xyz[i, 0] - x) ** 2 + (xyz[i, 1] - y) ** 2 + (xyz[i, 2] - z) ** 2
                if square <= radius**2 and not is_found[i]:
                    is_found[i], found[count] = True, i
                    count += 1
                i += 1
    for i in found[:count]:
        is_found[i] = False
    return found[:count]
