"""The files of one survey, which give each other context at their edges."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..files import atomic_path, fingerprint
from ..io import CloudFile
from ..scenes import FieldScaler, Points, Table, points_of
from .model import Context
from .model_file import ModelSpec

_MARGIN_CELLS = 96
_MAX_OVERLAP = 0.25  # Files that share more of their area are other scans of the place, not tiles.
_TRIM = 0.001  # The share of points on each side that may be strays.


class Survey:
    """Finds each file's true bounds, and cuts from each the strips that its neighbours will need.

    A file is read once for its bounds and once for its strips, however many neighbours it has.
    """

    def __init__(self, files: Sequence[CloudFile], spec: ModelSpec, notes: Path) -> None:
        """`notes` is a folder in which ranks and reruns share what they have measured."""
        self.files, self.fields, self.notes = files, spec.fields, notes
        self.margin = _MARGIN_CELLS * spec.grid
        self.scalers: dict[int, FieldScaler] = {}
        self.bounds = np.full((len(files), 2, 3), np.nan)
        self.footprints = np.full((len(files), 2, 2), np.nan)
        self._strips = Table([('xyz', 'f8', (3,)), ('features', 'f4', (len(self.fields),))], notes)
        self._ranges: dict[int, dict[int, list[tuple[int, int]]]] = {}

    def measure(self, index: int) -> None:
        """Learn a file's bounds. One that cannot be read is reported when its own turn comes."""
        file = self.files[index]
        note = self.notes / f'{fingerprint([file.path], "bounds", file.options, self.fields)}.json'
        if not note.exists():
            try:
                measured = json.dumps(_measured(file, self.fields))
            except InputError:
                return
            with atomic_path(note) as draft:
                draft.write_text(measured)
        if found := json.loads(note.read_text()):
            self.scalers[index] = FieldScaler(**found['scaler'])
            self.bounds[index], self.footprints[index] = found['bounds'], found['footprint']

    def neighbours(self, index: int) -> list[int]:
        own, all_ = self.footprints[index], self.footprints
        shared = np.minimum(own[1], all_[:, 1]) - np.maximum(own[0], all_[:, 0])
        areas = (all_[:, 1] - all_[:, 0]).prod(1)
        apart = shared.clip(0).prod(1) < _MAX_OVERLAP * np.minimum(areas, areas[index])
        found = np.flatnonzero((shared > -self.margin).all(1) & apart)
        return [other for other in found.tolist() if self.files[other].crs == self.files[index].crs]

    def context(self, index: int) -> Context | None:
        if not (neighbours := self.neighbours(index)):
            return None
        return Context(
            self.bounds[index], self.scalers[index], self._surroundings(index, neighbours)
        )

    def _surroundings(self, index: int, neighbours: list[int]) -> Iterator[Points]:
        for other in neighbours:
            if other not in self._ranges:
                self._ranges[other] = self._cut_strips(other)
            for start, stop in self._ranges[other][index]:
                rows = self._strips[start:stop]
                yield Points(rows['xyz'], rows['features'])

    def _cut_strips(self, index: int) -> dict[int, list[tuple[int, int]]]:
        ranges: dict[int, list[tuple[int, int]]] = {other: [] for other in self.neighbours(index)}
        for chunk in points_of(self.files[index], self.fields):
            plan = np.ascontiguousarray(chunk.xyz[:, :2].T)
            for other, found in ranges.items():
                low, high = self.footprints[other][..., None]
                outside = np.maximum(low - plan, plan - high).max(0)
                near = np.flatnonzero(outside < self.margin)
                rows = np.empty(len(near), self._strips.dtype)
                rows['xyz'], rows['features'] = (
                    chunk.xyz[near],
                    self.scalers[index](chunk.features[near]),
                )
                found.append((len(self._strips), len(self._strips) + len(rows)))
                self._strips.append(rows)
        return ranges


def _measured(file: CloudFile, fields: Sequence[str]) -> dict | None:
    scaler, corners, sample = FieldScaler(fields), [], []
    for chunk in points_of(file, fields):
        scaler.observe(chunk.features)
        xyz = np.ascontiguousarray(chunk.xyz[np.isfinite(chunk.xyz).all(1)].T)
        if xyz.size:
            corners += [xyz.min(1), xyz.max(1)]
            sample.append(xyz[:2, :: 1 + xyz.shape[1] // 5000].copy())
    scaler.settled().check(file.path)
    if not corners:
        return None
    return {
        'scaler': asdict(scaler),
        'bounds': [np.min(corners, 0).tolist(), np.max(corners, 0).tolist()],
        'footprint': np.quantile(np.hstack(sample), [_TRIM, 1 - _TRIM], 1).tolist(),
    }
