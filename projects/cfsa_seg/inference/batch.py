"""Many files: where each goes, which rank does it, and which are done already."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from ..errors import InputError
from ..files import atomic_path, fingerprint
from ..io import CloudFile, ReadOptions, find_clouds, open_cloud
from ..ranks import rank_and_size
from .model import Model, Summary
from .survey import Survey

_NOTES = '.cfsa-seg'


class Settings(NamedTuple):
    options: ReadOptions
    votes: int
    keep: tuple[int, ...]
    confidence: bool


def plan(inputs: Sequence[Path], output: Path, model: Path) -> tuple[dict[Path, Path], bool]:
    """Each input file's output or, if the second result is true, the folder that it goes to."""
    if len(inputs) == 1 and not inputs[0].is_dir() and output.suffix and not output.is_dir():
        if output.exists() and model.exists() and output.samefile(model):
            raise InputError(f'the output {output} would overwrite the model')
        return {inputs[0]: output}, False
    if output.is_file():
        raise InputError(f'{output}: is a file, but several inputs need a folder')
    jobs, results = {}, output.resolve()
    for given in inputs:
        if not given.is_dir():
            jobs[given] = output
            continue
        holds_results = given.resolve() in results.parents  # Earlier outputs are no inputs.
        for path in find_clouds([given]):
            if not (holds_results and results in path.resolve().parents):
                jobs[path] = output / path.parent.relative_to(given)
    return jobs, True


def label_files(
    model: Model, jobs: dict[Path, Path], settings: Settings, folder: Path | None
) -> Iterator[tuple[Path, Summary | Exception | None]]:
    """Yield each of this rank's outputs with its summary, its error, or None if it was done."""
    rank, ranks = rank_and_size()
    files, outputs = [], []
    for path, place in jobs.items():
        try:
            files.append(open_cloud(path, settings.options))
            outputs.append(place / files[-1].output_name if folder else place)
        except InputError as error:
            if rank == 0:
                yield place, error
    _refuse_collisions(list(jobs), files, outputs)
    share = range(rank, len(files), ranks)
    notes = folder and folder / _NOTES
    survey = None
    if notes and len(files) > 1:
        notes.mkdir(parents=True, exist_ok=True)
        survey = Survey(files, model.spec, notes)
        # Own files first, by which time the other ranks have measured theirs.
        order = sorted(range(len(files)), key=lambda index: (index - rank) % ranks)
        for index in tqdm(order, 'measuring', unit='file', leave=False, disable=None):
            survey.measure(index)
    for index in share:
        file, output = files[index], outputs[index]
        try:
            beside = [files[other].path for other in survey.neighbours(index)] if survey else []
            job = fingerprint([file.path, file.sidecar, model.path, *beside], settings)
            receipt = (
                notes and notes / hashlib.sha256(os.fsencode(output.resolve())).hexdigest()[:32]
            )
            if (
                receipt
                and receipt.exists()
                and output.exists()
                and receipt.read_text() == fingerprint([output], job)
            ):
                yield output, None
                continue
            context = survey.context(index) if survey else None
            summary = model.write(file, output, *settings[1:], context, progress=True)
            if receipt:
                with atomic_path(receipt) as draft:
                    draft.write_text(fingerprint([output], job))
            yield output, summary
        except InputError as error:
            yield output, error
        except OSError as error:
            yield output, InputError(f'{output}: not written: {error.strerror or error}')


def _refuse_collisions(inputs: list[Path], files: list[CloudFile], outputs: list[Path]) -> None:
    def identity(path: Path) -> object:
        path = path.resolve()
        return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path

    read = {identity(path): path for path in [*inputs, *(f.sidecar for f in files if f.sidecar)]}
    written: dict[object, Path] = {}
    for file, output in zip(files, outputs):
        key = identity(output)
        if key in read:
            raise InputError(f'the output {output} would overwrite the input {read[key]}')
        if written.setdefault(key, file.path) != file.path:
            raise InputError(f'{written[key]} and {file.path} would both be written to {output}')
