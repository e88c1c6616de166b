"""`cfsa_seg.lines`, which is all that `cfsa-seg lines` does."""

from __future__ import annotations

import math
from collections.abc import Iterable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from ..errors import InputError
from ..urls import Given, Location, Url, locate_all, locate_output

if TYPE_CHECKING:
    from distributed import Client

    from .results import Findings

DEFAULT_CLEARANCE = 5.0
MAX_CLEARANCE = 50.0


def lines(
    inputs: Given | Iterable[Given],
    output: Given | None = None,
    *,
    clearance: float = DEFAULT_CLEARANCE,
    mend: bool = False,
    units: str | None = None,
    z_units: str | None = None,
    columns: str | None = None,
    overwrite: bool = False,
    quiet: bool = False,
    scheduler: str | Client | None = None,
) -> Findings:
    """Find the towers and wires in classified files, folders or URLs, and what is too near them.

    Args:
        output: The folder for the tables, the GeoPackage and the report. None writes nothing.
        clearance: In metres, whatever the survey's units.
        mend: Also write copies, in `output`/mended, with the labels that the fits imply.
        units, z_units, columns: How to read the files, as in the command.
        overwrite: Also replace files that are not ours, or that were changed since.
        quiet: Print nothing.
        scheduler: A Dask client, or a scheduler's address, whose workers read and mend the files.
    """
    # Late, so that importing the package loads nothing heavy.
    from ..cluster import Workers, connected, workers_of
    from ..io import ReadOptions
    from ..listing import Listing, list_clouds
    from ..staging import Staging
    from ..survey.team import team_in
    from . import account
    from .job import Job

    if not (math.isfinite(clearance) and 0 < clearance <= MAX_CLEARANCE):
        raise InputError(f'the clearance must be above 0 and at most {MAX_CLEARANCE:g} metres')
    if mend and output is None:
        raise InputError('mended copies need an output folder')
    if scheduler is not None and output is None:
        raise InputError('a scheduler needs an output folder, which its workers share')
    sources, folder = locate_all(inputs), None if output is None else locate_output(output)
    if scheduler is not None:  # Workers have another current folder.
        sources, folder = [path.absolute() for path in sources], folder and folder.absolute()
    options = ReadOptions(units=units, columns=columns, z_units=z_units)
    with connected(scheduler) as client, Staging() as staging, ExitStack() as stack:
        listing: Listing[Location] = list_clouds(sources)
        workers, shared = Workers(), None
        if folder and (client or isinstance(folder, Url)):
            stack.enter_context(team := team_in(folder))
            workers, shared = workers_of(client, team.badge), team.scratch
        job = Job(listing.clouds, options, folder, workers, staging, mend, overwrite)
        findings = job.run(clearance, quiet, shared)
    if not quiet:
        print(account.closing(findings, listing, job))
    return findings
