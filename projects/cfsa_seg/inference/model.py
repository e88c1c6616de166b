"""The Python API: a trained model that labels arrays and files."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from .. import asprs
from ..errors import InputError, faults_of
from ..io import Cloud, CloudFile, ReadOptions, open_cloud
from ..model import load_model
from ..outputs import Guard
from ..ranks import pick_device
from ..scenes import Context, in_chunks
from ..table import Column, Table
from . import height_bands
from .airborne_check import checking_airborne
from .arrays import cloud_of_arrays
from .census import Census, Summary
from .labeller import Labeller
from .readouts import readout_of
from .request import Request


class Model:
    """A model file, ready to predict. `spec` describes it, and `codes` are all that it writes."""

    def __init__(self, path: str | os.PathLike, device: str | None = None) -> None:
        self.path = Path(path)
        self.spec, network = load_model(self.path)
        self.device = pick_device(device)
        self.network = network.to(self.device)
        self.codes, bands = list(self.spec.codes), None
        if self.spec.height_bands:
            bands = height_bands.HeightBands(self.spec.codes, self.spec.height_bands)
            self.codes += height_bands.CODES
        self._readout = readout_of(self.network, bands)

    def predict(
        self,
        cloud: npt.ArrayLike | str | os.PathLike,
        output: str | os.PathLike | None = None,
        *,
        fields: Mapping[str, npt.ArrayLike] | None = None,
        votes: int = 1,
        keep: Collection[int] = (),
        confidence: bool = False,
        probabilities: bool = False,
        units: str | None = None,
        z_units: str | None = None,
        columns: str | None = None,
        overwrite: bool = False,
        assume_airborne: bool = False,
    ) -> Any:
        """Label a file, or an (N, 3) array of coordinates.

        Returns the (N,) class codes or, if more is asked, a tuple: the codes, the confidences, the
        probabilities. A point that is withheld or not finite keeps its class, or gets 0. Given an
        `output`, it streams a labelled copy there instead, and returns a `Summary`.

        Args:
            fields: For an array: the (N,) values of each field that the model needs.
            votes: Passes with different crops and samples to average.
            keep: For a file: points that have one of these codes keep it.
            confidence: Also give each label's probability.
            probabilities: Also give every class's, as (N, len(codes)).
            units: 'm', 'cm', 'mm', 'ft' or 'us-ft'.
            z_units: The same for heights, where theirs differs.
            columns: The columns of a table that has no header.
            overwrite: Replace an `output` that we did not write, or that was changed since.
            assume_airborne: Give an airborne model even a cloud that seems to be of another kind.
        """
        options = ReadOptions(units, columns, z_units)
        request = Request(votes, tuple(keep), confidence, probabilities, assume_airborne)
        if not isinstance(cloud, str | os.PathLike):
            if output is not None or request.keep or columns:
                raise InputError('`output`, `keep` and `columns` need a file, not an array')
            with faults_of('the array'):
                points = cloud_of_arrays(cloud, fields or {}, self.spec.field_set, options)
                return self._arrays(in_chunks(points), request)
        if fields:
            raise InputError(f'{cloud}: a file gives its own fields; `fields` is for an array')
        file = open_cloud(Path(cloud), options)
        if output is not None:
            guard = Guard([file.path, file.sidecar, self.path], overwrite)
            return self.write(file, Path(output), guard, request)
        with faults_of(file.path):
            return self._arrays(self._chunks(file, request), request)

    def write(
        self,
        file: CloudFile,
        output: Path,
        guard: Guard,
        request: Request,
        *,
        context: Context | None = None,
        job: str | None = None,
        progress: bool = False,
    ) -> Summary:
        """Write a labelled copy of `file`, and record that `job` made it."""
        names = [f'probability_{code}' for code in self.codes] if request.probabilities else []
        file.check_output(output, self.codes, request.confidence, names)
        scratch = output.parent  # Not /tmp, which may be in memory.
        census, codes = Census(self.codes, request.keep, scratch), np.array(self.codes)
        labeller = self._labeller(request, scratch, file.path.name if progress else None)
        with (
            guard.writing(output, job=job, facts=vars(census.summary), copy_of=file.path) as draft,
            file.decoded(scratch) as file,
            faults_of(file.path),
        ):
            chunks = self._checked(census.counting(self._chunks(file, request)), request)
            results = labeller.label(chunks, context, request.probabilities)
            file.write_labelled(
                draft,
                Column(results, lambda rows: codes[rows['label']]),
                Column(results, lambda rows: rows['confidence']) if request.confidence else None,
                keep=census.keeps_class,
                extra={name: _probability(results, index) for index, name in enumerate(names)},
            )
        return census.summary

    def _arrays(self, chunks: Iterable[Cloud], request: Request) -> Any:
        census, old_codes = Census(self.codes, request.keep, None), [np.empty(0, np.int64)]
        chunks = self._checked(census.counting(_noting_codes(chunks, old_codes)), request)
        rows = self._labeller(request).label(chunks, probabilities=request.probabilities)[:]
        new_codes = np.array(self.codes)[rows['label']]
        codes = np.where(census.keeps_class[:], np.concatenate(old_codes), new_codes)
        answer = [codes]
        if request.confidence:
            answer.append(rows['confidence'].copy())
        if request.probabilities:
            answer.append(rows['probabilities'].copy())
        return tuple(answer) if len(answer) > 1 else codes

    def _labeller(
        self, request: Request, scratch: Path | None = None, title: str | None = None
    ) -> Labeller:
        noise_classes = None
        if self.spec.airborne and {asprs.NOISE, asprs.HIGH_NOISE} <= set(self.codes):
            noise_classes = self.codes.index(asprs.NOISE), self.codes.index(asprs.HIGH_NOISE)
        return Labeller(
            self._readout,
            self.spec.grid,
            self.spec.crop_points,
            self.spec.field_set,
            votes=request.votes,
            noise_classes=noise_classes,
            device=self.device,
            scratch=scratch,
            progress=title,
        )

    def _chunks(self, file: CloudFile, request: Request) -> Iterator[Cloud]:
        if request.keep and not file.has_labels:
            raise InputError(f'{file.path}: has no classes to keep')
        return self.spec.field_set.chunks_of(file)

    def _checked(self, chunks: Iterable[Cloud], request: Request) -> Iterable[Cloud]:
        must_check = self.spec.airborne and not request.assume_airborne
        return checking_airborne(chunks) if must_check else chunks


def _noting_codes(chunks: Iterable[Cloud], codes: list[np.ndarray]) -> Iterator[Cloud]:
    """Pass the chunks on, and add to `codes` what each point has if it keeps its class."""
    for chunk in chunks:
        none = np.full(len(chunk.xyz), asprs.NEVER_CLASSIFIED)
        codes.append(none if chunk.labels is None else np.maximum(chunk.labels, none))
        yield chunk


def _probability(results: Table, index: int) -> Column:
    return Column(results, lambda rows: rows['probabilities'][:, index])
