"""The Python API: a trained model that labels arrays and files."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from .. import asprs
from ..errors import InputError, faults_of
from ..io import Cloud, CloudFile, ReadOptions, array_to_metres, open_cloud
from ..model import load_model
from ..outputs import Guard
from ..ranks import pick_device
from ..scenes import Context, in_chunks
from ..table import Column, Table
from . import height_bands
from .airborne_check import checking_airborne
from .census import Summary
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
                return self._arrays(in_chunks(self._cloud(cloud, fields or {}, options)), request)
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
        summary, codes = Summary(), np.array(self.codes)
        scratch = output.parent  # Not /tmp, which may be in memory.
        with (
            guard.writing(output, job=job, facts=vars(summary), copy_of=file.path) as draft,
            file.decoded(scratch) as file,
            faults_of(file.path),
        ):
            chunks = summary.counting(self._chunks(file, request), {*self.codes, *request.keep})
            title = file.path.name if progress else None
            results, keeps_class = self._label(chunks, request, context, scratch, title)
            file.write_labelled(
                draft,
                Column(results, lambda rows: codes[rows['label']]),
                Column(results, lambda rows: rows['confidence']) if request.confidence else None,
                keep=keeps_class,
                extra={name: _probability(results, index) for index, name in enumerate(names)},
            )
        return summary

    def _arrays(self, chunks: Iterable[Cloud], request: Request) -> Any:
        old_codes = [np.empty(0, np.int64)]

        def noting_codes(chunk: Cloud) -> Cloud:
            none = np.full(len(chunk.xyz), asprs.NEVER_CLASSIFIED)
            old_codes.append(none if chunk.labels is None else chunk.labels.clip(min=none))
            return chunk

        results, keeps_class = self._label(map(noting_codes, chunks), request)
        rows = results[:]
        codes = np.where(keeps_class[:], np.hstack(old_codes), np.array(self.codes)[rows['label']])
        more = [name for name in ('confidence', 'probabilities') if getattr(request, name)]
        return (codes, *(rows[name].copy() for name in more)) if more else codes

    def _label(
        self,
        chunks: Iterable[Cloud],
        request: Request,
        context: Context | None = None,
        scratch: Path | None = None,
        title: str | None = None,
    ) -> tuple[Table, Table]:
        """The `Labeller`'s results, and whether each point keeps the class that it has."""
        spec, keeps_class = self.spec, Table(bool, scratch)

        def noting_kept(chunk: Cloud) -> Cloud:
            is_kept = ~chunk.usable
            if chunk.labels is not None:
                is_kept |= np.isin(chunk.labels, request.keep)
            keeps_class.append(is_kept)
            return chunk

        if spec.airborne and not request.assume_airborne:
            chunks = checking_airborne(chunks)
        labeller = Labeller(
            self._readout,
            spec.grid,
            spec.crop_points,
            spec.field_set,
            votes=request.votes,
            noise_classes=self._noise_classes(),
            device=self.device,
            scratch=scratch,
            progress=title,
        )
        results = labeller.label(map(noting_kept, chunks), context, request.probabilities)
        return results, keeps_class

    def _noise_classes(self) -> tuple[int, int] | None:
        if not (self.spec.airborne and {asprs.NOISE, asprs.HIGH_NOISE} <= {*self.codes}):
            return None
        return self.codes.index(asprs.NOISE), self.codes.index(asprs.HIGH_NOISE)

    def _chunks(self, file: CloudFile, request: Request) -> Iterator[Cloud]:
        if request.keep and not file.has_labels:
            raise InputError(f'{file.path}: has no classes to keep')
        return self.spec.field_set.chunks_of(file)

    def _cloud(
        self, xyz: npt.ArrayLike, fields: Mapping[str, npt.ArrayLike], options: ReadOptions
    ) -> Cloud:
        coordinates = _numbers('the coordinates', xyz)
        if coordinates.ndim != 2 or coordinates.shape[1] != 3:
            raise InputError(
                f'coordinates must be (N, 3), not {coordinates.shape}; use `fields` for the rest'
            )
        names = self.spec.field_set.columns_among(fields)
        needed = {name: _numbers(f'the field {name}', fields[name]) for name in names}
        for name, values in needed.items():
            if values.shape != (len(coordinates),):
                raise InputError(
                    f'the field {name} must have one value for each of {len(coordinates)} points'
                )
        return Cloud(array_to_metres(coordinates, options), needed, None)


def _numbers(name: str, values: npt.ArrayLike) -> np.ndarray:
    try:
        return np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f'{name} must be numbers: {error}') from None


def _probability(results: Table, index: int) -> Column:
    return Column(results, lambda rows: rows['probabilities'][:, index])
