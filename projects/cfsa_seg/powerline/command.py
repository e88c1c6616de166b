"""`cfsa_seg.lines`, which is all that `cfsa-seg lines` does."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError

if TYPE_CHECKING:
    from .results import Findings

PathLike = str | os.PathLike

DEFAULT_CLEARANCE = 5.0
MAX_CLEARANCE = 50.0


def lines(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    clearance: float = DEFAULT_CLEARANCE,
    mend: bool = False,
    units: str | None = None,
    z_units: str | None = None,
    columns: str | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Findings:
    """Find the towers and wires in classified files or folders, and what is too near the wires.

    Args:
        output: The folder for the tables, the GeoPackage and the report. None writes nothing.
        clearance: In metres, whatever the survey's units.
        mend: Also write copies, in `output`/mended, with the labels that the fits imply.
        units, z_units, columns: How to read the files, as in the command.
        overwrite: Also replace files that are not ours, or that were changed since.
        quiet: Print nothing.
    """
    # Late, so that importing the package loads nothing heavy.
    from ..io import ReadOptions
    from ..listing import list_clouds
    from . import account
    from .job import Job

    if not (math.isfinite(clearance) and 0 < clearance <= MAX_CLEARANCE):
        raise InputError(f'the clearance must be above 0 and at most {MAX_CLEARANCE:g} metres')
    if mend and output is None:
        raise InputError('mended copies need an output folder')
    paths = [Path(path) for path in ([inputs] if isinstance(inputs, PathLike) else inputs)]
    if not paths:
        raise InputError('no input files were given')
    listing = list_clouds(paths)
    options = ReadOptions(units=units, columns=columns, z_units=z_units)
    folder = None if output is None else Path(output)
    job = Job(listing.clouds, options, folder, mend=mend, overwrite=overwrite)
    findings = job.run(clearance, quiet)
    if not quiet:
        print(account.closing(findings, listing, job))
    return findings
