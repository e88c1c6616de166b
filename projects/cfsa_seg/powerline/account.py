"""What `lines` says when it ends."""

from ..listing import Listing, some_of
from ..urls import Location
from .job import Job
from .results import Findings


def closing(findings: Findings, listing: Listing[Location], job: Job) -> str:
    survey = findings.survey
    said = [f'Files: {len(survey.files):,}, with {survey.points:,} points']
    if survey.left_out:
        said[0] += f'; {survey.left_out:,} more were withheld, noise or without a position'
    if listing.own_results:
        said.append(f'Left out, as earlier results: {some_of(listing.own_results)}')
    if listing.passed_over:
        said.append(f'Passed over, as no point clouds that we read: {some_of(listing.passed_over)}')
    said += _found(findings) if findings.wires else ['No power line was found']
    if findings.unchecked:
        said.append(f'Places that could not be checked: {len(findings.unchecked):,}')
    if job.mended_points is not None:
        said.append(f'Labels changed in the mended copies: {job.mended_points:,}')
    if job.folder:
        said.append(f'Tables, lines.gpkg and report.html: {job.folder}')
    return '\n'.join(said)


def _found(findings: Findings) -> list[str]:
    wires = findings.wires
    lines, spans = len({wire.line for wire in wires}), len({wire.span for wire in wires})
    near = f'Within {findings.clearance:g} m of a wire, as flown: {len(findings.encroachments):,}'
    for nearest in findings.encroachments[:1]:
        near += (
            f'; the nearest is {nearest.class_name}, {nearest.distance:.2f} m from {nearest.wire}'
        )
    counts = f'towers: {len(findings.towers):,}; spans: {spans:,}; wires: {len(wires):,}'
    return [f'Lines: {lines:,}; {counts}', near]
