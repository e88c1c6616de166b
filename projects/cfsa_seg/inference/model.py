"""The Python API: a trained model that labels arrays and files."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import torch

from ..errors import InputError
from ..io import CloudFile, ReadOptions, open_cloud
from ..io.units import plain_conversion
from ..ranks import pick_device
from ..scenes import FieldScaler, Points, Table, in_chunks, points_of
from ..scenes.points import CHUNK, require_fields
from . import height_bands
from .labeller import Column, Labeller
from .model_file import load_model

UNCLASSIFIED = 0  # ASPRS: never classified.


class Summary(NamedTuple):
    points: int
    not_finite: int  # Points that keep their class, because they have no position.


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
        columns: str | None = None,
    ) -> Any:
        """Label a file, or an (N, 3) array of coordinates.

        Returns the (N,) class codes, or codes and confidences if `confidence`. A point that is not
        finite gets code 0. Given an `output`, it streams a labelled copy of the file there instead,
        in constant memory, and returns a `Summary`.

        Args:
            fields: For an array: the (N,) values of each field that the model needs, on any scale.
            votes: Passes with different crops and samples to average.
            keep: For a file: points that have one of these codes keep it.
            units: 'm', 'cm', 'mm', 'ft' or 'us-ft', where no CRS says.
            columns: The columns of a table that has no header.
        """
        options = ReadOptions(units, columns)
        if isinstance(cloud, str | os.PathLike):
            file = open_cloud(Path(cloud), options)
            if output is not None:
                return self.write(file, Path(output), votes, keep, confidence)
            results, length = self._label_file(file, self._labeller(votes), keep, None)
        elif output is not None or keep:
            raise InputError('`output` and `keep` need a file to read, not an array')
        else:
            points = self._points(cloud, fields or {}, options)
            results, length = (
                self._labeller(votes).labels(in_chunks(points), 'the array'),
                len(points.xyz),
            )
        rows = results[:length]
        codes = np.array([*self.codes, UNCLASSIFIED])[rows['label']]
        if keep:
            old = np.concatenate([np.empty(0, int), *file.label_chunks()])
            codes = np.where(rows['label'] < 0, old, codes)
        return (codes, rows['confidence'].copy()) if confidence else codes

    def write(
        self,
        file: CloudFile,
        output: Path,
        votes: int = 1,
        keep: Collection[int] = (),
        confidence: bool = False,
        context: Context | None = None,
        progress: bool = False,
    ) -> Summary:
        """Write a labelled copy of `file`. Scratch files go beside it, as /tmp may be in memory."""
        file.check_output(output, self.codes, confidence)
        output.parent.mkdir(parents=True, exist_ok=True)
        labeller = replace(self._labeller(votes), scratch=output.parent, progress=progress)
        results, length = self._label_file(file, labeller, keep, context)
        codes = np.array([*self.codes, -1])
        file.write_labelled(
            output,
            Column(results, length, lambda rows: codes[rows['label']]),
            Column(results, length, lambda rows: rows['confidence']) if confidence else None,
        )
        confidences = Column(results, length, lambda rows: rows['confidence'])
        return Summary(
            length,
            sum(int((confidences[i : i + CHUNK] == 0).sum()) for i in range(0, length, CHUNK)),
        )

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
        self, file: CloudFile, labeller: Labeller, keep: Collection[int], context: Context | None
    ) -> tuple[Table, int]:
        """The results, and how many of them are the file's own. A kept point's label is -1."""
        if keep and not file.has_labels:
            raise InputError(f'{file.path}: has no classes to keep')
        chunks = points_of(file, self.spec.fields)
        if context is None:
            results = labeller.labels(chunks, file.path)
            length = len(results)
        else:
            scaled = (Points(chunk.xyz, context.scaler(chunk.features)) for chunk in chunks)
            as_given = replace(labeller, fields=['scaled'] * len(self.spec.fields))
            region = context.region + np.array([[-1], [1]]) * self.spec.grid
            results = as_given.labels(chain(scaled, context.surroundings), file.path, region)
            length = context.scaler.count
        start = 0
        for old in file.label_chunks() if keep else ():
            rows = results[start : start + len(old)]
            rows[np.isin(old, list(keep))] = (-1, 1)
            results.write([(start, start + len(old))], rows)
            start += len(old)
        return results, length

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
        sample = coordinates[:: 1 + len(coordinates) // 5000]
        to_metres = plain_conversion(sample[np.isfinite(sample).all(1)], options.units)
        return Points(to_metres(coordinates), features)
