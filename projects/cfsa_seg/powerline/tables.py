"""The findings as tables, and those as CSV files and a GeoPackage.

A column of lengths ends in its unit. Positions are in the survey's own CRS and units, and
measurements are in metres.
"""

import csv
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

import numpy as np
import pyproj

from .results import Findings, Survey

Columns = dict[str, np.ndarray]
# A spreadsheet runs a cell that starts with one of these as a formula.
_FORMULA_MARKS = ('=', '+', '-', '@', '\t', '\r', '\n')


@dataclass(frozen=True)
class Table:
    columns: Columns
    shapes: list[np.ndarray]  # For each row, a point (3,) or a line (N, 3), in own coordinates.
    shape_type: str


class _Rows:
    """Makes columns from the attributes of some results."""

    def __init__(self, items: Sequence, survey: Survey) -> None:
        self._items, self._survey = items, survey

    def values(self, attribute: str) -> list:
        return list(map(attrgetter(attribute), self._items))

    def text(self, attribute: str) -> np.ndarray:
        return _text(self.values(attribute))

    def whole(self, attribute: str) -> np.ndarray:
        return np.array(self.values(attribute), np.int64)

    def decimal(self, attribute: str, digits: int = 2) -> np.ndarray:
        return np.array(self.values(attribute), float).round(digits) + 0.0  # Never -0.0.

    def own(self, places: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        return self._survey.to_own_coordinates(np.reshape(places, (-1, 3)))

    def position(self, prefix: str, places: Sequence[np.ndarray]) -> Columns:
        x, y, z = self.own(places).T
        unit, z_unit = (name.replace('-', '_') for name in (self._survey.unit, self._survey.z_unit))
        digits = 8 if unit == 'deg' else 2
        return {
            f'{prefix}x_{unit}': x.round(digits),
            f'{prefix}y_{unit}': y.round(digits),
            f'{prefix}z_{z_unit}': z.round(2),
        }


def make_tables(findings: Findings) -> dict[str, Table]:
    survey = findings.survey
    return {
        'towers': _towers(_Rows(findings.towers, survey)),
        'wires': _wires(_Rows(findings.wires, survey)),
        'encroachments': _encroachments(_Rows(findings.encroachments, survey)),
        'unchecked': _unchecked(_Rows(findings.unchecked, survey)),
    }


def _towers(rows: _Rows) -> Table:
    columns = {
        'tower': rows.text('name'),
        'line': rows.text('line'),
        'order': rows.whole('order'),
        **rows.position('base_', rows.values('position')),
        'height_m': rows.decimal('height'),
        'file': rows.text('file'),
    }
    return Table(columns, list(rows.own(rows.values('position'))), 'Point Z')


def _wires(rows: _Rows) -> Table:
    curves = rows.values('curve')
    columns = {
        'wire': rows.text('name'),
        'line': rows.text('line'),
        'span': rows.text('span'),
        'from_tower': _text([towers[0] for towers in rows.values('towers')]),
        'to_tower': _text([towers[1] for towers in rows.values('towers')]),
        'kind': _text(['shield' if one else 'conductor' for one in rows.values('is_shield')]),
        **rows.position('start_', [curve[0] for curve in curves]),
        **rows.position('end_', [curve[-1] for curve in curves]),
        'length_m': rows.decimal('length'),
        'catenary_constant_m': rows.decimal('catenary_constant', 0),
        'sag_m': rows.decimal('sag'),
        'swing_deg': rows.decimal('swing', 1),
        'fit_error_m': rows.decimal('fit_error', 3),
        'bundle_radius_m': rows.decimal('bundle_radius'),
        'points': rows.whole('points'),
        'longest_gap_m': rows.decimal('longest_gap', 1),
        'least_height_m': rows.decimal('least_height'),
        **rows.position('least_height_', rows.values('least_height_at')),
    }
    return Table(columns, [rows.own(curve) for curve in curves], 'LineString Z')


def _encroachments(rows: _Rows) -> Table:
    columns = {
        'encroachment': rows.text('name'),
        'class': rows.text('class_name'),
        'code': rows.whole('code'),
        'distance_m': rows.decimal('distance'),
        'vertical_m': rows.decimal('vertical'),
        'horizontal_m': rows.decimal('horizontal'),
        **rows.position('', rows.values('position')),
        'wire': rows.text('wire'),
        'span': rows.text('span'),
        'along_m': rows.decimal('along', 1),
        'points': rows.whole('points'),
        'file': rows.text('file'),
    }
    return Table(columns, list(rows.own(rows.values('position'))), 'Point Z')


def _unchecked(rows: _Rows) -> Table:
    starts, ends = rows.values('start'), rows.values('end')
    columns = {
        'place': rows.text('name'),
        'reason': rows.text('reason'),
        **rows.position('start_', starts),
        **rows.position('end_', ends),
        'points': rows.whole('points'),
        'file': rows.text('file'),
    }
    # Many are single places, and a line of no length would not show on a map.
    return Table(columns, list(rows.own(starts)), 'Point Z')


def _text(values: list[str | None]) -> np.ndarray:
    return np.array(values, object)


def write_csv(table: Table, path: Path) -> None:
    # Excel reads UTF-8 only after a byte order mark.
    with path.open('w', newline='', encoding='utf-8-sig') as out:
        writer = csv.writer(out)
        writer.writerow(table.columns)
        for row in zip(*(column.tolist() for column in table.columns.values())):
            writer.writerow(map(_cell, row))


def _cell(value: str | float | None) -> str | float | None:
    if isinstance(value, str):
        return f"'{value}" if value.lstrip(' ').startswith(_FORMULA_MARKS) else value
    return None if value is None or np.isnan(value) else value


def write_geopackage(tables: dict[str, Table], crs: pyproj.CRS | None, path: Path) -> None:
    import pyogrio.raw
    import shapely

    for name, table in tables.items():
        make = shapely.Point if table.shape_type == 'Point Z' else shapely.LineString
        shapes = np.array([make(shape) for shape in table.shapes], object)
        with warnings.catch_warnings():
            warnings.filterwarnings('ignore', "'crs' was not provided")
            pyogrio.raw.write(
                str(path),
                geometry=shapely.to_wkb(shapes),
                field_data=list(table.columns.values()),
                fields=list(table.columns),
                layer=name,
                driver='GPKG',
                geometry_type=table.shape_type,
                crs=crs.to_wkt() if crs else None,
                # GDAL before 3.7, as in older QGIS, warns of the later versions.
                dataset_options={'VERSION': '1.2'},
            )
