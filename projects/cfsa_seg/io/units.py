"""Length units, and coordinates that are evidently not lengths on a map."""

from collections.abc import Callable

import numpy as np

from ..errors import InputError

UNITS = {'m': 1.0, 'cm': 0.01, 'mm': 0.001, 'ft': 0.3048, 'us-ft': 1200 / 3937}

Conversion = Callable[[np.ndarray], np.ndarray]  # (N, 3) to metres; may work in place.


def scaling(horizontal: float, vertical: float) -> Conversion:
    if horizontal == vertical == 1:
        return lambda xyz: xyz
    return lambda xyz: np.multiply(xyz, (horizontal, horizontal, vertical), out=xyz)


def plain_conversion(sample: np.ndarray, units: str | None) -> Conversion:
    """Return the conversion for a file without a CRS, given some of its finite points."""
    if units is None and len(sample):
        low, centre, high = np.percentile(sample.clip(-1e30, 1e30), [2, 50, 98], axis=0)
        kind = None
        if _looks_geocentric(centre):
            kind = 'geocentric'
        elif _looks_like_degrees(centre, high - low):
            kind = 'degrees'
        if kind:
            raise InputError(
                f'the coordinates appear to be {kind}, and no CRS says so; '
                'project them, or set --units if they are lengths with z up'
            )
    return scaling(UNITS[units or 'm'], UNITS[units or 'm'])


def _looks_geocentric(centre: np.ndarray) -> bool:
    # Map coordinates can be an Earth radius from their origin too, but not with such a height.
    return 6.34e6 < float(np.linalg.norm(centre)) < 6.40e6 and abs(centre[2]) > 30_000


def _looks_like_degrees(centre: np.ndarray, span: np.ndarray) -> bool:
    """Read as metres, a survey in degrees is a needle or a speck, well away from the origin."""
    nearer, farther = np.sort(np.abs(centre[:2]))
    width = span[:2].max()
    if nearer > 90 or farther > 360 or span[:2].min() == 0 or width > min(1, farther / 20):
        return False
    return span[2] > 100 * width or (span[2] == 0 and width < farther / 1000)
