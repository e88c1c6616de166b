"""From a LAS file's WKT or GeoTIFF keys to metres."""

import functools
import math
import re
from dataclasses import dataclass, replace

import numpy as np
import pyproj
from pyproj.crs import GeographicCRS, ProjectedCRS
from pyproj.crs.coordinate_operation import UTMConversion
from pyproj.exceptions import ProjError

from ..errors import InputError
from .las_layout import CrsRecords
from .units import UNITS, Conversion, StatedUnits, unit_in

# GeoTIFF keys.
_MODEL, _GEODETIC_CRS, _PROJECTED_CRS, _VERTICAL_CRS = 1024, 2048, 3072, 4096
_PROJECTION, _PROJECTION_METHOD = 3074, 3075
_LINEAR_UNIT, _LINEAR_UNIT_SIZE, _VERTICAL_UNIT = 3076, 3077, 4099
_MODEL_DEFAULTS = {2: 4326, 3: 4978}  # WGS 84, in degrees and geocentric.
_DOUBLES_TAG = 34736
_USER_DEFINED = 'user-defined'

# World maps, whose "metres" stretch with the latitude.
_STRETCHED = ('Mercator', 'Popular Visualisation', 'Equidistant Cylindrical')
# ESRI's software nests the vertical CRS in the projected one, where PROJ passes over it.
_NESTED_HEIGHT_UNIT = re.compile(r'(?s)VERT_?CS\s*\[.*?UNIT\s*\[\s*"([^"]*)"\s*,\s*(\d*\.?\d+)')


@dataclass(frozen=True)
class Reference(StatedUnits):
    """What a file's CRS says about its coordinates."""

    name: str | None = None
    wkt: str | None = None
    to_project: pyproj.CRS | None = None  # Set where scaling alone does not give metres.

    @property
    def has_plan(self) -> bool:
        """Whether it tells what x and y are."""
        return self.horizontal is not None or self.to_project is not None

    def conversion(self, sample: np.ndarray, units: str | None, z_units: str | None) -> Conversion:
        crs = self.to_project
        if crs is None or not len(sample):
            return super().conversion(sample, units, z_units)
        length = UNITS[units] if units else self.horizontal or UNITS['m']
        plan = 1 if crs.is_geographic else length / crs.axis_info[0].unit_conversion_factor
        height = plan if crs.is_geocentric else self.height_scale(length, z_units)
        # Beside true degrees, --units can only mean the heights. No tile is a degree wide.
        is_overruled = units and crs.is_geographic and np.ptp(sample[:, :2], axis=0).max() > 1
        if not is_overruled and (utm := _to_utm(crs, np.median(sample, axis=0) * plan)):
            return Conversion((plan, plan, height), utm)
        if units is None:
            raise InputError(f'the coordinates do not fit its CRS, {self.name}; set --units')
        return super().conversion(sample, units, z_units)


@functools.lru_cache(maxsize=16)  # The tiles of a survey share one CRS.
def parse_reference(records: CrsRecords) -> Reference:
    """Read the kind of record that the header points to. The other kind only fills its gaps."""
    wkts = [_from_wkt(text) for text in records.wkts] or [Reference()]
    from_wkt = next((found for found in wkts if found.has_plan), wkts[0])
    from_keys = _from_geo_keys(records.geo_keys, records.geo_doubles)
    first, second = (from_wkt, from_keys) if records.wkt_rules else (from_keys, from_wkt)
    if not first.has_plan:
        plan = second if second.has_plan or second.doubt else first
        return replace(plan, vertical=first.vertical or second.vertical)
    # A record that disagrees about x and y is stale, and is no guide to the heights.
    agrees = not second.has_plan or math.isclose(first.horizontal or 0, second.horizontal or 0)
    if not agrees:
        return first
    name = second.name if first.name == _USER_DEFINED and second.name else first.name
    return replace(first, name=name, vertical=first.vertical or second.vertical)


def _from_wkt(record: bytes) -> Reference:
    text = record.partition(b'\0')[0].decode(errors='replace').strip('\'" \r\n')
    if not text:
        return Reference()
    try:
        reference = _from_crs(pyproj.CRS.from_wkt(text))
    except ProjError:
        return Reference(doubt='its CRS cannot be read, so its units are unknown')
    if reference.vertical is None and (nested := _NESTED_HEIGHT_UNIT.search(text)):
        # The name counts first, as some writers give "US survey foot" a size of 1.
        return replace(reference, vertical=unit_in(nested[1]) or float(nested[2]))
    return reference


def _from_crs(crs: pyproj.CRS) -> Reference:
    upward = {'up': 1, 'down': -1}
    heights = [
        upward[axis.direction] * axis.unit_conversion_factor
        for axis in crs.axis_info
        if axis.direction in upward
    ]
    vertical = heights[0] if heights else None
    reference = Reference(name=crs.name, wkt=crs.to_wkt(), vertical=vertical)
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
        plan = replace(plan, name=plan.name or _USER_DEFINED, horizontal=unit)
    elif not plan.has_plan and any(
        map(keys.get, (_PROJECTED_CRS, _PROJECTION, _PROJECTION_METHOD))
    ):
        plan = Reference(name=_USER_DEFINED, doubt='its CRS is user-defined, and has no unit')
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


def _to_utm(crs: pyproj.CRS, centre: np.ndarray) -> pyproj.Transformer | None:
    """Project to the centre's UTM zone, which adjacent files share. None if it is off the map."""
    source = crs if crs.is_geocentric else crs.to_2d()
    try:
        # UTM is not defined on a sphere, whose angles are in practice those of WGS 84.
        is_sphere = crs.ellipsoid is not None and not crs.ellipsoid.inverse_flattening
        globe = GeographicCRS() if is_sphere else GeographicCRS(datum=crs.datum)
        to_globe = pyproj.Transformer.from_crs(source, globe, always_xy=True)
        longitude, latitude, height = to_globe.transform(*centre)
        if not (abs(longitude) <= 360 and abs(latitude) <= 90 and abs(height) < 1e5):
            return None
        # Always the northern form, so that files on both sides of the equator agree.
        zone = UTMConversion(str(int((longitude + 180) // 6) % 60 + 1))
        target = ProjectedCRS(zone, geodetic_crs=globe)
        return pyproj.Transformer.from_crs(source, target, always_xy=True)
    except ProjError:
        return None
