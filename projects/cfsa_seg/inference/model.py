"""The Python API: a trained model that labels arrays and files."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import torch

from ..errors import InputError
from ..io import CloudFile, ReadOptions, array_to_metres, open_cloud
from ..outputs import Guard
from ..ranks import pick_device
from ..scenes import FieldScaler, Points, Table, in_chunks
from ..scenes.points import CHUNK, points_in, require_fields
from . import height_bands
from .airborne_check import checking_airborne
from .census import Summary
from .labeller import Column, Labeller
from .model_file import load_model

UNCLASSIFIED = 0  # ASPRS: never classified.


class Context(NamedTuple):
    """What a survey knows of a file beforehand."""

    region: np.ndarray  # (2, 3) bounds
    scaler: FieldScaler
    surroundings: Iterable[Points]  # From adjacent files, already scaled.


class Model:
    """A model file, ready to predict. `spec` has its fields, grid, class codes and names."""

    def __init__(self, path: str | os.PathLike, device: str | None = None) -> None:
        self.path = Path(path)
        self.spec, network = load_model(self.path)
        self.device = pick_device(device)
        self.network: torch.nn.Module = network.to(self.device)
        self.codes = list(self.spec.codes)
        self._scorer: torch.nn.Module = self.network
        if self.spec.height_bands:
            self._scorer = height_bands.HeightBands(
                self.network, self.spec.codes, self.spec.height_bands
            )
            self.codes += height_bands.CODES

    def predict(
        self,
        cloud: npt.ArrayLike | str | os.PathLike,
        output: str | os.PathLike | None = None,
        *,
        fields: Mapping[str, npt.ArrayLike] | None = None,
        votes: int = 1,
        keep: Collection[int] = (),
        confidence: bool = False,
        units: str | None = None,
        z_units: str | None = None,
        columns: str | None = None,
        overwrite: bool = False,
        assume_airborne: bool = False,
    ) -> Any:
        """Label a file, or an (N, 3) array of coordinates.

        Returns the (N,) class codes, or codes and confidences if `confidence`. A point that is
        withheld or not finite keeps its class, or gets 0. Given an `output`, it streams a labelled
        copy of the file there instead, in constant memory, and returns a `Summary`.

        Args:
            fields: For an array: the (N,) values of each field that the model needs, on any scale.
            votes: Passes with different crops and samples to average.
            keep: For a file: points that have one of these codes keep it.
            units: 'm', 'cm', 'mm', 'ft' or 'us-ft'.
            z_units: The same for heights, where theirs differs.
            columns: The columns of a table that has no header.
            overwrite: Replace an `output` that we did not write, or that was changed since.
            assume_airborne: Give an airborne model even a cloud that seems to be of another kind.
        """
        options, summary = ReadOptions(units, columns, z_units), Summary()
        file = open_cloud(Path(cloud), options) if isinstance(cloud, str | os.PathLike) else None
        if file and output is not None:
            guard = Guard([file.path, file.sidecar, self.path], overwrite)
            return self.write(
                file,
                Path(output),
                guard,
                votes=votes,
                keep=keep,
                confidence=confidence,
                assume_airborne=assume_airborne,
            )
        if file:
            chunks = self._checked(self._read(file, keep, summary), file.path, assume_airborne)
            results = self._label_file(file, chunks, self._labeller(votes), keep, None)
        elif output is not None or keep:
            raise InputError('`output` and `keep` need a file to read, not an array')
        else:
            chunks = in_chunks(self._points(np.asarray(cloud), fields or {}, options))
            chunks = self._checked(chunks, 'the array', assume_airborne)
            results = self._labeller(votes).labels(chunks, 'the array')
        rows = results[:]
        codes = np.array([*self.codes, UNCLASSIFIED])[rows['label']]
        if file and file.has_labels and (rows['label'] < 0).any():
            old = np.concatenate([chunk.labels for chunk in file.chunks(CHUNK, ())])
            codes = np.where((rows['label'] < 0) & (old >= 0), old, codes)
        return (codes, rows['confidence'].copy()) if confidence else codes

    def write(
        self,
        file: CloudFile,
        output: Path,
        guard: Guard,
        *,
        votes: int = 1,
        keep: Collection[int] = (),
        confidence: bool = False,
        assume_airborne: bool = False,
        context: Context | None = None,
        job: str | None = None,
        progress: bool = False,
    ) -> Summary:
        """Write a labelled copy of `file`, and record that `job` made it."""
        file.check_output(output, self.codes, confidence)
        # Scratch files go beside the output, as /tmp may be in memory.
        labeller = replace(self._labeller(votes), scratch=output.parent, progress=progress)
        summary, codes = Summary(), np.array([*self.codes, -1])
        with (
            guard.writing(output, job=job, facts=vars(summary), copy_of=file.path) as draft,
            file.decoded(output.parent) as file,
        ):
            chunks = self._checked(self._read(file, keep, summary), file.path, assume_airborne)
            results = self._label_file(file, chunks, labeller, keep, context)
            labels = Column(results, summary.points, lambda rows: codes[rows['label']])
            confidences = Column(results, summary.points, lambda rows: rows['confidence'])
            file.write_labelled(draft, labels, confidences if confidence else None)
        return summary

    def _read(self, file: CloudFile, keep: Collection[int], summary: Summary) -> Iterator[Points]:
        require_fields(file.path, file.all_fields, self.spec.fields)
        for cloud in summary.counting(file.chunks(CHUNK, self.spec.fields), {*self.codes, *keep}):
            yield points_in(cloud, self.spec.fields)

    def _checked(
        self, chunks: Iterator[Points], name: object, assume_airborne: bool
    ) -> Iterator[Points]:
        needs_check = self.spec.airborne and not assume_airborne
        return checking_airborne(chunks, name) if needs_check else chunks

    def _labeller(self, votes: int) -> Labeller:
        if votes < 1:
            raise InputError(f'votes must be at least 1, not {votes}')
        spec = self.spec
        return Labeller(
            self._scorer,
            len(self.codes),
            spec.grid,
            spec.crop_points,
            spec.fields,
            votes,
            self.device,
        )

    def _label_file(
        self,
        file: CloudFile,
        chunks: Iterable[Points],
        labeller: Labeller,
        keep: Collection[int],
        context: Context | None,
    ) -> Table:
        """The file's results, then those of its context. A kept point's label is -1."""
        if keep and not file.has_labels:
            raise InputError(f'{file.path}: has no classes to keep')
        if context is None:
            results = labeller.labels(chunks, file.path)
        else:
            scaled = (Points(chunk.xyz, context.scaler(chunk.features)) for chunk in chunks)
            as_given = replace(labeller, fields=['scaled'] * len(self.spec.fields))
            region = context.region + np.array([[-1], [1]]) * self.spec.grid
            results = as_given.labels(chain(scaled, context.surroundings), file.path, region)
        start = 0
        for old in file.label_chunks(CHUNK, zero_is_class=True) if keep else ():
            rows = results[start : start + len(old)]
            rows[np.isin(old, list(keep))] = (-1, 1)
            results.write([(start, start + len(old))], rows)
            start += len(old)
        return results

    def _points(
        self, xyz: npt.ArrayLike, fields: Mapping[str, npt.ArrayLike], options: ReadOptions
    ) -> Points:
        coordinates = np.asarray(xyz, np.float64)
        if coordinates.ndim != 2 or coordinates.shape[1] != 3:
            raise InputError(
                f'coordinates must be (N, 3), not {coordinates.shape}; use `fields` for the rest'
            )
        require_fields('the array', list(fields), self.spec.fields)
        features = np.empty((len(coordinates), len(self.spec.fields)), np.float32)
        for column, name in enumerate(self.spec.fields):
            if np.shape(fields[name]) != (len(coordinates),):
                raise InputError(
                    f'the field {name} must have one value for each of {len(coordinates)} points'
                )
            features[:, column] = fields[name]
        return Points(array_to_metres(coordinates, options), features)
