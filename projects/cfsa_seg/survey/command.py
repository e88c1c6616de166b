"""`cfsa_seg.predict`, and what it shares with `cfsa-seg predict`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..ranks import Place, place
from ..urls import Given, Location, locate_all, locate_output, refuse_url_as_path

if TYPE_CHECKING:
    from distributed import Client

    from .plan import Plan, Settings
    from .run import Outcome


def predict(
    inputs: Given | Iterable[Given],
    output: Given,
    *,
    model: str | os.PathLike | None = None,
    scheduler: str | Client | None = None,
    imports: Iterable[str] = (),
    device: str | None = None,
    units: str | None = None,
    z_units: str | None = None,
    columns: str | None = None,
    overwrite: bool = False,
    **options: Any,
) -> list[Outcome]:
    """Label files, folders or URLs as one survey, as the command does.

    Returns each file's `tile`, `summary` and `was_skipped`. If any file fails, the others are done
    and then InputError is raised.

    Args:
        model: A model file. The default is the airborne model.
        scheduler: A Dask client, or a scheduler's address, whose workers label the files.
        imports: Modules that register parts of the model.
        options: The others of `Model.predict`, such as `keep` and `confidence`.
    """
    # Late, so that importing the package loads nothing heavy.
    from .. import AIRBORNE_MODEL
    from ..inference.request import Request
    from ..io import ReadOptions
    from .plan import Settings

    refuse_url_as_path(model := Path(AIRBORNE_MODEL if model is None else model))
    settings = Settings(
        model=model,
        options=ReadOptions(units=units, columns=columns, z_units=z_units),
        request=Request.of(**options),
        imports=tuple(imports),
        device=device,
        overwrite=overwrite,
    )
    with started(locate_all(inputs), locate_output(output), settings, scheduler) as run:
        outcomes = sorted(run.outcomes, key=lambda outcome: str(outcome.tile.source))
        if faults := [outcome.fault for outcome in outcomes if outcome.fault]:
            run.wait_for_others()
            raise InputError(f'{len(faults):,} of {len(outcomes):,} files failed; {faults[0]}')
    return outcomes


@dataclass(frozen=True)
class Run:
    plan: Plan
    place: Place
    outcomes: Iterator[Outcome]  # The work is done as these are drawn.
    # To call before failing: torchrun and mpirun kill every rank as soon as one does.
    wait_for_others: Callable[[], None] = lambda: None


@contextmanager
def started(
    inputs: list[Location], output: Location, settings: Settings, scheduler: str | Client | None
) -> Iterator[Run]:
    from ..cluster import connected, workers_of
    from .job import TileJob
    from .plan import make_plan
    from .run import label_all, run_share
    from .team import Team, team_in

    if scheduler is not None:  # Workers have another current folder.
        inputs, output = [path.absolute() for path in inputs], output.absolute()
    with connected(scheduler) as client:
        plan = make_plan(inputs, output, settings)
        first = [TileJob(plan.tiles[0], settings)]
        if plan.is_one_file and client is None:
            # A rank that is given one file does it, whatever its number.
            yield Run(plan, Place(), label_all(first, settings))
            return
        here = Place() if plan.is_one_file else place()
        if here.size > 1 and not (client is None and isinstance(output, Path)):
            raise InputError(
                'ranks can share only a local output folder, and no scheduler; '
                'start one process, with --scheduler'
            )
        with team_in(plan.folder) as team:
            workers = workers_of(client, team.badge)
            if plan.is_one_file:
                yield Run(plan, here, label_all(first, settings, workers))
                return
            outcomes = run_share(plan, settings, here, team.scratch, workers)
            if isinstance(team, Team) and here.size > 1:
                yield Run(plan, here, outcomes, lambda: team.wait_for_others(here.size))
            else:
                yield Run(plan, here, outcomes)
