"""One inspection, from the input files to the output folder."""

import os
import tempfile
from pathlib import Path

from tqdm import tqdm

from ..errors import InputError
from ..files import scratch_folder
from ..io import CloudFile, ReadOptions, open_cloud
from ..listing import some_of
from ..outputs import Guard
from . import codes
from .coordinates import Coordinates
from .inspection import Inspection
from .mending import write_mended
from .results import Findings, Survey
from .store import Store
from .tables import make_tables, write_csv, write_geopackage

_TABLES = ('towers', 'wires', 'encroachments', 'unchecked')
_GEOPACKAGE, _REPORT, _MENDED = 'lines.gpkg', 'report.html', 'mended'


class Job:
    """Making one checks the inputs and outputs, so that a fault shows before the work starts."""

    def __init__(
        self,
        paths: list[Path],
        options: ReadOptions,
        folder: Path | None,
        mend: bool = False,
        overwrite: bool = False,
    ) -> None:
        self.folder = folder
        self.mended_points: int | None = None
        self._files = [open_cloud(path, options) for path in paths]
        for file in self._files:
            if not file.has_labels:
                raise InputError(f'{file.path}: has no classes; run `cfsa-seg predict` on it first')
        self._coordinates = Coordinates(self._files)
        root = os.path.commonpath([os.path.abspath(path.parent) for path in paths])
        self._names = [Path(os.path.relpath(path, root)) for path in paths]
        self._guard = Guard([*paths, *(file.sidecar for file in self._files)], overwrite)
        self._copies: dict[Path, CloudFile] = {}
        if folder:
            if mend:
                self._plan_copies(folder / _MENDED)
            names = [*(f'{table}.csv' for table in _TABLES), _GEOPACKAGE, _REPORT]
            self._guard.check([*(folder / name for name in names), *self._copies])

    def _plan_copies(self, folder: Path) -> None:
        for file, name in zip(self._files, self._names):
            copy = folder / name.with_name(file.output_name)
            if (other := self._copies.setdefault(copy, file)) is not file:
                raise InputError(f'{other.path} and {file.path} would both be copied to {copy}')
            file.check_output(copy, codes.LINE_PARTS)

    def run(self, clearance: float, quiet: bool) -> Findings:
        with scratch_folder(self.folder or Path(tempfile.gettempdir())) as scratch:
            store = self._read(scratch, quiet)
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
            for copy, file in self._copies.items():
                with self._guard.writing(copy, copy_of=file.path) as draft:
                    chunks = coordinates.chunks(file)
                    changed = write_mended(file, chunks, inspection, draft)
                self.mended_points = (self.mended_points or 0) + changed
        return findings

    def _read(self, scratch: Path, quiet: bool) -> Store:
        store = Store(scratch)
        for index, file in enumerate(
            tqdm(self._files, unit='file', leave=False, disable=quiet or None)
        ):
            for cloud in self._coordinates.chunks(file):
                store.add(cloud, index)
        if not store.ground.grid.cells:
            inputs = some_of([file.path for file in self._files])
            raise InputError(f'{inputs}: no point is labelled ground; run `cfsa-seg predict` first')
        store.sort_out()
        return store

    def _write(self, findings: Findings, folder: Path) -> None:
        from ..report.lines_page import write_page

        tables = make_tables(findings)
        for name in _TABLES:
            with self._guard.writing(folder / f'{name}.csv') as draft:
                write_csv(tables[name], draft)
        with self._guard.writing(folder / _GEOPACKAGE) as draft:
            write_geopackage(tables, self._coordinates.crs, draft)
        with self._guard.writing(folder / _REPORT) as draft:
            write_page(findings, draft)
