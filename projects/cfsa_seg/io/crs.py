"""From a LAS file's WKT or GeoTIFF keys to metres."""

import functools
from dataclasses import dataclass, replace

import numpy as np
import pyproj
from pyproj.crs import ProjectedCRS
from pyproj.crs.coordinate_operation import UTMConversion
from pyproj.exceptions import ProjError

from ..errors import InputError
from .units import UNITS, Conversion, plain_conversion, scaling

# GeoTIFF keys.
_MODEL, _GEODETIC_CRS, _PROJECTED_CRS, _VERTICAL_CRS = 1024, 2048, 3072, 4096
_LINEAR_UNIT, _LINEAR_UNIT_SIZE, _VERTICAL_UNIT = 3076, 3077, 4099
_MODEL_DEFAULTS = {2: 4326, 3: 4978}  # WGS 84, in degrees and geocentric.
_DOUBLES_TAG = 34736

# World maps, whose "metres" stretch with the latitude.
_STRETCHED = ('Mercator', 'Popular Visualisation', 'Equidistant Cylindrical')


@dataclass(frozen=True)
class Reference:
    """What a file says about its coordinates."""

    name: str | None = None
    horizontal: float | None = None  # Metres in a unit.
    vertical: float | None = None
    to_project: pyproj.CRS | None = None  # Set where scaling alone does not give metres.
    unreadable: bool = False

    def conversion(self, sample: np.ndarray, units: str | None) -> Conversion:
        if self.to_project is not None:
            vertical = self.vertical or self.horizontal or UNITS[units or 'm']
            if projection := _projection(self.to_project, sample, vertical):
                return projection
            if units is None:
                raise InputError(f'the coordinates do not fit its CRS, {self.name}; set --units')
        elif self.horizontal:
            return scaling(self.horizontal, self.vertical or self.horizontal)
        elif self.unreadable and units is None:
            raise InputError('its CRS cannot be read, so its units are unknown; set --units')
        elif self.vertical:
            plain_conversion(sample, units)  # Refuses degrees.
            return scaling(UNITS[units] if units else abs(self.vertical), self.vertical)
        return plain_conversion(sample, units)


@functools.lru_cache(maxsize=16)  # The tiles of a survey share one CRS.
def parse_reference(wkt: bytes, geo_keys: bytes, geo_doubles: bytes) -> Reference:
    """Read the three LAS records, any of which may be empty. The WKT has the first say."""
    from_keys = _from_geo_keys(geo_keys, geo_doubles)
    text = wkt.partition(b'\0')[0].decode(errors='replace').strip('\'" \r\n')
    if not text:
        return from_keys
    try:
        from_wkt = _from_crs(pyproj.CRS.from_wkt(text))
    except ProjError:
        return replace(from_keys, unreadable=True)
    return replace(from_wkt, vertical=from_wkt.vertical or from_keys.vertical)


def _from_crs(crs: pyproj.CRS) -> Reference:
    upward = {'up': 1, 'down': -1}
    heights = [
        upward[axis.direction] * axis.unit_conversion_factor
        for axis in crs.axis_info
        if axis.direction in upward
    ]
    reference = Reference(crs.name, vertical=heights[0] if heights else None)
    plan = crs
    while plan.is_bound or plan.is_compound:
        plan = plan.source_crs or plan.sub_crs_list[0]
    if plan.is_geographic or plan.is_geocentric:
        return replace(reference, to_project=plan)
    if plan.is_vertical or not plan.axis_info:
        return reference
    method = plan.coordinate_operation.method_name if plan.coordinate_operation else ''
    return replace(
        reference,
        horizontal=plan.axis_info[0].unit_conversion_factor,
        to_project=plan if method.startswith(_STRETCHED) else None,
    )


def _from_geo_keys(directory: bytes, doubles: bytes) -> Reference:
    numbers = np.frombuffer(doubles, '<f8', len(doubles) // 8)
    entries = np.frombuffer(directory, '<u2', len(directory) // 8 * 4).reshape(-1, 4)[1:].tolist()
    keys = {key: value for key, tag, _, value in entries if tag == 0}
    sizes = [
        float(numbers[index])
        for key, tag, _, index in entries
        if key == _LINEAR_UNIT_SIZE and tag == _DOUBLES_TAG and index < len(numbers)
    ]
    model = keys.get(_MODEL, 0)
    plan = _from_epsg(keys.get(_PROJECTED_CRS))
    if plan.name is None and model in _MODEL_DEFAULTS:
        plan = _from_epsg(keys.get(_GEODETIC_CRS))
        if plan.to_project is None or plan.to_project.is_geocentric != (model == 3):
            plan = _from_epsg(_MODEL_DEFAULTS[model])
    elif unit := _unit(keys.get(_LINEAR_UNIT)) or next((s for s in sizes if s > 0), None):
        # Surveys in feet often pair this key with the code of their zone in metres.
        plan = replace(plan, name=plan.name or 'user-defined', horizontal=unit)
    vertical = _unit(keys.get(_VERTICAL_UNIT)) or _from_epsg(keys.get(_VERTICAL_CRS)).vertical
    return replace(plan, vertical=vertical or plan.vertical)


def _from_epsg(code: int | None) -> Reference:
    try:
        return _from_crs(pyproj.CRS.from_epsg(code)) if code else Reference()
    except ProjError:  # User-defined, or a code that GeoTIFF has and EPSG has not.
        return Reference()


def _unit(code: int | None) -> float | None:
    if code is None:
        return None
    units = pyproj.get_units_map(auth_name='EPSG', category='linear').values()
    return next((unit.conv_factor for unit in units if unit.code == str(code)), None)


def _projection(crs: pyproj.CRS, sample: np.ndarray, vertical: float) -> Conversion | None:
    """Project to the sample's UTM zone, which adjacent files share. None if it is off the map."""
    if not len(sample):
        return scaling(1, 1)
    source = crs if crs.is_geocentric else crs.to_2d()
    try:
        globe = pyproj.crs.GeographicCRS(datum=crs.datum)
        to_globe = pyproj.Transformer.from_crs(source, globe, always_xy=True)
        longitude, latitude, height = to_globe.transform(*np.median(sample, axis=0))
        if not (abs(longitude) <= 360 and abs(latitude) <= 90 and abs(height) < 1e5):
            return None
        # Always the northern form, so that files on both sides of the equator agree.
        zone = UTMConversion(str(int((longitude + 180) // 6) % 60 + 1))
        target = ProjectedCRS(zone, geodetic_crs=globe)
        transformer = pyproj.Transformer.from_crs(source, target, always_xy=True)
    except ProjError:
        return None
    heights = scaling(1, 1 if crs.is_geocentric else vertical)
    return lambda xyz: heights(np.stack(transformer.transform(*xyz.T), axis=1))
