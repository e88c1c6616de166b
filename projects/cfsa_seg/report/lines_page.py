"""The report of a power line inspection, as a web page."""

from functools import partial
from pathlib import Path

import numpy as np

from ..powerline.results import Findings, Survey
from .line_maps import maps_of
from .pages import write_html
from .span_profiles import profile_of, spans_of


def write_page(findings: Findings, path: Path) -> None:
    """Write a summary, maps, the findings, and a profile of each span, all in one file."""
    spans = spans_of(findings)
    maps = maps_of(findings, spans)
    over_ground = [wire for wire in findings.wires if np.isfinite(wire.least_height)]
    write_html(
        path,
        'report.html',
        survey=findings.survey,
        findings=findings,
        spans=spans,
        maps=maps,
        sheet_of={
            mark.name: number
            for number, sheet in enumerate(maps[1:], start=1)
            for mark in sheet.marks['span']
        },
        route_length=sum(np.linalg.norm(np.diff(span.ends[:, :2], axis=0)) for span in spans),
        lowest=min(over_ground, key=lambda wire: wire.least_height, default=None),
        # The page asks for each profile as it is written, so they are never all in memory.
        profile_of=partial(profile_of, towers={tower.name: tower for tower in findings.towers}),
        coordinates=partial(_coordinates, findings.survey),
        number=_number,
    )


def _coordinates(survey: Survey, position: np.ndarray) -> list[str]:
    """x, y and z as the survey's files have them, to about a centimetre."""
    x, y, z = survey.to_own_coordinates(np.array([position]))[0]
    decimals = 7 if survey.unit == 'deg' else 2
    return [f'{x:.{decimals}f}', f'{y:.{decimals}f}', f'{z:.2f}']


def _number(value: float, decimals: int = 0) -> str:
    rounded = round(value, decimals) + 0  # Adding 0 turns -0.0 into 0.0.
    return f'{rounded:,.{decimals}f}' if np.isfinite(value) else 'unknown'
