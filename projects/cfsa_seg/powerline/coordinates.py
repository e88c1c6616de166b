"""One frame in metres for all the files of a survey, and the way back to their own."""

import math
from collections.abc import Iterator, Sequence

import pyproj

from ..errors import InputError
from ..io import UNITS, Cloud, CloudFile

_CHUNK = 250_000


class Coordinates:
    """Those of the first file that has points. The others must agree with it."""

    def __init__(self, files: Sequence[CloudFile]) -> None:
        self._first = next((file for file in files if file.count != 0), files[0])
        self.conversion = self._first.conversion
        self._stated = next((file for file in files if file.crs_wkt), self._first)
        self.crs_name = self._stated.crs
        self.crs = self._crs_in_use()
        for file in files:
            if file.count != 0 and not _same_crs(file.crs_wkt, self._stated.crs_wkt):
                raise InputError(
                    f'{file.origin}: its CRS, {file.crs}, is not that of {self._stated.origin}, '
                    f'{self._stated.crs}; inspect them apart, or reproject one'
                )

    @property
    def units(self) -> tuple[str, str]:
        """The names of the files' own units, in plan and in height."""
        plan, _, height = self.conversion.scale
        if not self.conversion.projection:
            return _unit_name(plan), _unit_name(height)
        assert self.crs is not None
        size = plan * self.crs.axis_info[0].unit_conversion_factor
        return 'deg' if self.crs.is_geographic else _unit_name(size), _unit_name(height)

    def chunks(self, file: CloudFile) -> Iterator[Cloud]:
        for cloud in file.chunks(_CHUNK, fields=()):
            own, common = file.conversion, self.conversion
            if own.scale != common.scale or bool(own.projection) != bool(common.projection):
                raise InputError(
                    f'{file.origin}: its units are not those of {self._first.origin}; '
                    'inspect them apart, or set --units and --z-units'
                )
            # Files in degrees are each projected to their own UTM zone.
            if own.projection and own.projection != common.projection:
                cloud.xyz = common.to_metres(own.to_file(cloud.xyz))
            yield cloud

    def _crs_in_use(self) -> pyproj.CRS | None:
        """Surveys in feet often name their zone's CRS in metres, and --units overrules any."""
        if not self._stated.crs_wkt:
            return None
        crs, size = pyproj.CRS(self._stated.crs_wkt), self.conversion.scale[0]
        if self.conversion.projection:
            return crs
        plan = crs
        while plan.is_bound or plan.is_compound:
            plan = plan.source_crs or plan.sub_crs_list[0]
        if not (plan.is_projected or plan.is_engineering):
            return None
        if math.isclose(plan.axis_info[0].unit_conversion_factor, size):
            return crs
        description = plan.to_json_dict()
        # Given no identifier, GDAL takes a UTM zone in feet for the one in metres.
        description['id'] = {'authority': 'cfsa-seg', 'code': 1}
        description['name'] += f' ({_unit_name(size)})'
        for axis in description['coordinate_system']['axis']:
            axis['unit'] = {
                'type': 'LinearUnit',
                'name': _unit_name(size),
                'conversion_factor': size,
            }
        return pyproj.CRS.from_json_dict(description)


def _same_crs(one: str | None, other: str | None) -> bool:
    """A file that states none is taken to share the others'."""
    if not one or not other or one == other:
        return True
    return pyproj.CRS(one).to_2d().equals(pyproj.CRS(other).to_2d(), ignore_axis_order=True)


def _unit_name(metres: float) -> str:
    names = (name for name, size in UNITS.items() if math.isclose(size, abs(metres), rel_tol=1e-7))
    return next(names, f'{abs(metres):g}m')
