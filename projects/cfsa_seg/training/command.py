"""`cfsa_seg.train`, which is all that `cfsa-seg train` does."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .run import Trained

PathLike = str | os.PathLike


def train(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    val: PathLike | Iterable[PathLike] = (),
    seconds: float | None = None,
    steps: int | None = None,
    init: PathLike | None = None,
    keep_classes: bool | None = None,
    grid: float | None = None,
    fields: Sequence[str] | None = None,
    seed: int = 0,
    either: Iterable[tuple[PathLike | None, int, Sequence[int]]] = (),
    merge: Iterable[Sequence[int]] = (),
    ignore: Iterable[int] = (),
    names: Mapping[int, str] | None = None,
    units: str | None = None,
    z_units: str | None = None,
    columns: str | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Trained:
    """Train on labelled files or folders, and leave `output`/model.safetensors.

    The same call again resumes a run that was stopped, or redoes what changed files made stale.

    Args:
        val: Files or folders to score at the end. They are never trained on.
        seconds, steps: Training ends when either is used up. With neither, it takes 20 minutes.
        init: A model file to adapt, or 'airborne'. It also sets the fields and the grid.
        keep_classes: Whether to keep the classes of `init` and what it knows, or to start over with
            the files' classes. By default they are kept, unless the files' codes mean other things.
        grid: The voxel size in metres. By default it fits the spacing of the points.
        fields: Any fields of the files. By default, the standard ones that every file has.
        either: Triples (path or None, code, codes): there, that code may truly be any of these.
        merge: Groups of codes. Each becomes one class, with the first code listed.
        ignore: Codes whose points are neither learnt nor scored.
        names: Names for classes, by code. LAS's code 0 is a class only if it is named or merged.
        units, z_units, columns: How to read the files, as in the command.
        overwrite: Also replace a run with other options, and files that are not ours.
        quiet: Print nothing.
    """
    # Late, so that importing the package loads nothing heavy.
    from .. import AIRBORNE_MODEL, __version__
    from ..classes import ClassChoices
    from ..extras import require_openmmlab
    from ..io import ReadOptions
    from ..outputs import Guard
    from ..ranks import place
    from ..records import fingerprint
    from . import account
    from .choices import Choices, Either
    from .data import examine
    from .folder import RunFolder

    require_openmmlab()
    if init == 'airborne':
        init = AIRBORNE_MODEL
    choices = Choices(
        inputs=_paths(inputs),
        seconds=None if seconds is None else float(seconds),
        steps=steps,
        init=None if init is None else _absolute(init),
        keep_classes=keep_classes,
        grid=None if grid is None else float(grid),
        fields=None if fields is None else [name.lower() for name in fields],
        seed=seed,
        either=[
            Either(_absolute(below) if below else None, code, list(codes))
            for below, code, codes in either
        ],
        classes=ClassChoices.of(merge, ignore, names),
        reading=ReadOptions(units=units, columns=columns, z_units=z_units),
    )
    validation, options = _paths(val), fingerprint([], __version__, choices)
    # Reading the files may take long, so a folder that cannot be used is refused first.
    folder = RunFolder(Path(output), options, Guard([choices.init], overwrite))
    folder.check(bool(validation))

    speaks = not quiet and place().rank == 0
    data = examine(choices, validation, speaks, folder.earlier_fields())
    if speaks:
        print(account.opening(choices, data), flush=True)

    # Later still: mmdet3d takes seconds to load, and bad data is refused without it.
    from .changes import measure_changes
    from .config import make_config
    from .run import train_to_model

    config = make_config(choices, data, validation)
    trained = train_to_model(
        config, Path(output), overwrite=overwrite, options=options, progress=speaks
    )
    if data.adaptation and place().rank == 0:
        changes = measure_changes(data, trained.model, trained.scores, choices.reading)
        trained = replace(trained, changes=changes)
    if not quiet:
        print(account.closing(data, trained))
    return trained


def _paths(given: PathLike | Iterable[PathLike]) -> list[Path]:
    several = [given] if isinstance(given, str | os.PathLike) else given
    return [_absolute(path) for path in several]


def _absolute(path: PathLike) -> Path:
    return Path(path).absolute()
