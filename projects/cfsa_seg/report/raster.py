"""Points to pixels: which part of a cloud to show, and which point each pixel shows."""

import numpy as np
from scipy import ndimage


def along_main_axis(xyz: np.ndarray) -> np.ndarray:
    """Centre a cloud and, if it is clearly oblong, turn it so that its length is along x."""
    if len(xyz) < 2:
        return xyz * (0, 0, 1)
    xy = xyz[:, :2] - np.median(xyz[:, :2], axis=0)
    body = xy[within(xy, view_limits(xy))]
    spreads, axes = np.linalg.eigh(np.cov(body.T))
    if spreads[1] > 1.5 * spreads[0]:
        cos, sin = axes[:, 1] * (1 if axes[0, 1] >= 0 else -1)
        xy = xy @ np.array([[cos, -sin], [sin, cos]])
    return np.column_stack([xy, xyz[:, 2]])


def view_limits(points: np.ndarray) -> np.ndarray:
    """The low and high corner (2, D) of a cloud, less the few points that lie far outside it."""
    if not len(points):
        return np.array([[0.0], [1.0]]).repeat(points.shape[1], axis=1)
    ordered = np.sort(points, axis=0)
    tail = len(points) // 100
    # Wires may hang far above everything else, but not this far.
    reach = np.clip(1.5 * (ordered[-1 - tail] - ordered[tail]).max(), 5, 80)
    highs = [_far_end(values, tail, reach) for values in ordered.T]
    lows = [-_far_end(-values[::-1], tail, reach) for values in ordered.T]
    return with_margin(np.array(lows), np.array(highs))


def with_margin(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The limits (2, D) of a view that has some room around two corners."""
    margin = np.maximum(0.02 * (high - low), 0.05)
    return np.array([low - margin, high + margin])


def _far_end(values: np.ndarray, tail: int, reach: float) -> float:
    """The last of sorted values that is no stray. Only the last `tail` of them can be strays."""
    last = len(values) - 1 - tail
    bulk = values[last] - values[tail]
    window = max(reach / 16, bulk / 50)
    # Towers and wires are sparse too, but come in crowds.
    outer = values[last:]
    crowd = np.arange(last, len(values)) - np.searchsorted(values, outer - window)
    solid = np.append(values[last], outer[crowd >= 20])
    gaps = np.diff(solid, append=np.inf)
    end = solid[np.argmax(gaps > max(reach, bulk / 4))]
    return float(outer[outer <= end + window].max())


def within(points: np.ndarray, limits: np.ndarray) -> np.ndarray:
    return ((points >= limits[0]) & (points <= limits[1])).all(axis=1)


def rasterise(
    view: np.ndarray,
    colours: np.ndarray,
    rare: np.ndarray,
    limits: np.ndarray,
    shape: np.ndarray,
    *,
    largest_dot: float = 6,
    rare_dot: int = 1,
) -> np.ndarray:
    """An RGB image, bottom row first, of points (right, up, towards the eye) within `limits`.

    A pixel shows its nearest rare point, or else its nearest point. `shape` is the most pixels
    (columns, rows) to use. In a sparse view, each pixel stands for up to `largest_dot` of those
    across. A rare point covers `rare_dot` pixels across.
    """
    unit = (view - limits[0]) / (limits[1] - limits[0])
    fineness = np.clip(np.sqrt(len(view) / shape.prod() / 2.5), 1 / largest_dot, 1)
    shape = np.maximum(shape * fineness, 1).astype(int)
    column, row = np.minimum(unit[:, :2] * shape, shape - 1).astype(int).T
    order = np.argsort(unit[:, 2] + 2 * rare, kind='stable')
    ranks = np.full(shape[::-1], -1)
    np.maximum.at(ranks, (row[order], column[order]), np.arange(len(order)))
    # Close the pinholes in surfaces, but leave outlines as they are.
    holes = ndimage.binary_closing(ranks >= 0) & (ranks < 0)
    ranks[holes] = ndimage.median_filter(ranks, size=3)[holes]
    rare_ranks = np.where(ranks >= np.sum(~rare), ranks, -1)
    ranks = np.maximum(ranks, ndimage.maximum_filter(rare_ranks, size=rare_dot))
    shaded = colours * np.where(rare, 1, 0.88 + 0.12 * unit[:, 2])[:, None]
    return np.concatenate([shaded[order], [[1, 1, 1]]])[ranks]
