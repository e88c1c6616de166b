"""One inspection, from the input files to the output folder."""

import os
import tempfile
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from ..cluster import Workers
from ..errors import InputError
from ..files import scratch_folder
from ..io import ReadOptions
from ..listing import some_of
from ..outputs import Guard
from ..staging import Staging
from ..urls import Location, Url
from . import parts
from .coordinates import Coordinates
from .inspection import Inspection
from .results import Findings, Survey
from .store import Store
from .tables import make_tables, write_csv, write_geopackage

_TABLES = ('towers', 'wires', 'encroachments', 'unchecked')
_GEOPACKAGE, _REPORT, _MENDED = 'lines.gpkg', 'report.html', 'mended'
_Result = TypeVar('_Result')


class Job:
    """Making one checks the inputs and outputs, so that a fault shows before the work starts.

    The `workers` read and mend the files. The lines are fitted here, since they cross files.
    """

    def __init__(
        self,
        sources: list[Location],
        options: ReadOptions,
        folder: Location | None,
        workers: Workers,
        staging: Staging,
        mend: bool = False,
        overwrite: bool = False,
    ) -> None:
        self.folder, self._workers, self._mends = folder, workers, mend
        self.mended_points: int | None = None
        self._names = _short_names(sources)
        self._parts = [
            parts.Part(
                index,
                source,
                options,
                folder / _MENDED / name.parent if folder and mend else None,
                None if workers.are_elsewhere else staging,
            )
            for index, (source, name) in enumerate(zip(sources, self._names))
        ]
        files, copies = zip(*self._each(parts.examine))
        self._coordinates = Coordinates(files)
        self._guard = Guard([*sources, *(file.sidecar_origin for file in files)], overwrite)
        copied: dict[Location, Location] = {}
        for source, copy in zip(sources, copies):
            if copy and (other := copied.setdefault(copy, source)) != source:
                raise InputError(f'{other} and {source} would both be copied to {copy}')
        if folder:
            names = [*(f'{table}.csv' for table in _TABLES), _GEOPACKAGE, _REPORT]
            self._guard.check([*(folder / name for name in names), *copied])

    def run(self, clearance: float, quiet: bool, shared: Location | None = None) -> Findings:
        """Workers that are elsewhere hand their points over in the `shared` folder."""
        with scratch_folder(self.folder or Path(tempfile.gettempdir())) as scratch:
            store = self._read(scratch, shared, quiet)
            # A file's name need not be valid Unicode, but the outputs must be.
            names = [os.fsencode(name).decode(errors='replace') for name in self._names]
            coordinates = self._coordinates
            unit, z_unit = coordinates.units
            survey = Survey(
                files=names,
                crs=coordinates.crs_name,
                unit=unit,
                z_unit=z_unit,
                points=store.points,
                left_out=store.left_out,
                to_own_coordinates=coordinates.conversion.to_file,
            )
            inspection = Inspection(store, survey)
            findings = inspection.findings(clearance)
            if self.folder:
                self._write(findings, self.folder)
        if self._mends:
            shields = [inspection.wires[index].is_shield for index in sorted(inspection.wires)]
            overwrite = self._guard.overwrite
            mend = partial(parts.mend, coordinates, inspection.hardware, shields, overwrite)
            self.mended_points = sum(self._each(mend))
        return findings

    def _read(self, scratch: Path, shared: Location | None, quiet: bool) -> Store:
        store, total = Store(scratch), len(self._parts)
        counted = partial(tqdm, total=total, unit='file', leave=False, disable=quiet or None)
        if self._workers.are_elsewhere:
            assert shared is not None
            packs = self._each(partial(parts.pack, self._coordinates, shared, uuid.uuid4().hex))
            for pack in counted(packs):
                pack.move_to(store)
        else:
            for part in counted(self._parts):
                parts.read(self._coordinates, store, part)
        if not store.ground.grid.cells:
            inputs = some_of([part.source for part in self._parts])
            raise InputError(f'{inputs}: no point is labelled ground; run `cfsa-seg predict` first')
        store.sort_out()
        return store

    def _each(self, step: Callable[[parts.Part], _Result]) -> Iterator[_Result]:
        """The results, in the files' order. One fault ends the run: a gap could hide a danger."""
        early, turn = {}, 0
        for part, result in self._workers.map(step, self._parts):
            if isinstance(result, InputError):
                raise result
            early[part.index] = result
            while turn in early:
                yield early.pop(turn)
                turn += 1

    def _write(self, findings: Findings, folder: Location) -> None:
        from ..report.lines_page import write_page

        tables = make_tables(findings)
        for name in _TABLES:
            with self._guard.writing(folder / f'{name}.csv') as draft:
                write_csv(tables[name], draft)
        with self._guard.writing(folder / _GEOPACKAGE) as draft:
            write_geopackage(tables, self._coordinates.crs, draft)
        with self._guard.writing(folder / _REPORT) as draft:
            write_page(findings, draft)


def _short_names(sources: list[Location]) -> list[Path]:
    """Each one's path from the folder that holds them all."""
    routes = [
        (source.host, *source.parts[1:])
        if isinstance(source, Url)
        else Path(os.path.abspath(source)).parts[1:]
        for source in sources
    ]
    levels = zip(*(route[:-1] for route in routes))
    shared = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
    return [Path(*route[shared:]) for route in routes]
