"""The Python API: a trained model that labels arrays and files."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from .. import asprs
from ..code_lists import CodeMap, Codes
from ..errors import InputError, faults_of
from ..files import scratch_place
from ..io import UNITS, Cloud, CloudFile, ReadOptions, open_staged
from ..io.labelling import HEIGHT_FIELD
from ..model import load_model
from ..outputs import Guard
from ..ranks import pick_device
from ..records import digest
from ..scenes import Context, in_chunks
from ..staging import Staging
from ..urls import Location, locate, locate_output
from . import height_bands
from .airborne_check import checking_airborne
from .answers import Answers, answer
from .arrays import cloud_of_arrays
from .census import Summary
from .controls import Controls
from .file_report import outputs_of, remove_stale_report, report_path, report_text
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
        self._identity = {'name': self.path.name, 'sha256': digest(self.path)}
        self._names, self._bands = dict(zip(self.spec.codes, self.spec.names)), None
        if self.spec.height_bands:
            self._bands = height_bands.HeightBands(self.spec.codes, self.spec.height_bands)
            for code in (asprs.HIGH_VEGETATION, *height_bands.CODES):
                self._names[code] = asprs.NAMES[code]
        self.codes = list(self._names)
        self._readout = readout_of(self.network, self._bands)

    def predict(
        self,
        cloud: npt.ArrayLike | str | os.PathLike,
        output: str | os.PathLike | None = None,
        *,
        fields: Mapping[str, npt.ArrayLike] | None = None,
        votes: int = 1,
        keep: Codes = (),
        relabel: Codes | None = None,
        classes: Codes | None = None,
        other: int | None = None,
        map_codes: CodeMap | None = None,
        trust_ground: bool = False,
        ground_codes: Codes | None = None,
        confidence: bool = False,
        probabilities: bool = False,
        height_above_ground: bool = False,
        report: bool = False,
        units: str | None = None,
        z_units: str | None = None,
        columns: str | None = None,
        overwrite: bool = False,
        assume_airborne: bool = False,
    ) -> Any:
        """Label a file, which may be a URL, or an (N, 3) array of coordinates.

        Returns the (N,) class codes or, if more is asked, a tuple: the codes, the confidences, the
        probabilities, the heights. A point that is withheld or not finite keeps its class, or gets
        0. Given an `output`, it streams a labelled copy there instead, and returns a `Summary`.
        Codes are numbers, such as `[2, 7]` or `range(3, 6)`, or the command's text, `'2,3-5'`.

        Args:
            fields: For an array: the (N,) values of each field that the model needs.
            votes: Passes with different crops and samples to average.
            keep: For a file: points that have one of these codes keep it.
            relabel: For a file: only points that have one of these codes may change.
            classes: Write only these of the model's classes. Another point keeps its class, unless
                it has none or one of these.
            other: The code that it then gets. The default is 1.
            map_codes: The code to write for a class of the model, as in `{17: 26}`.
            trust_ground: For a file: keep its ground, add none, and measure heights from it.
            ground_codes: The file's codes for ground. The default is 2, or what that is mapped to.
            confidence: Also give each label's probability.
            probabilities: Also give every class's, as (N, len(codes)). Classes that are mapped to
                one code share one column.
            height_above_ground: Also give that, in the unit of z. It is NaN far from any ground.
            report: Also write a JSON report, named as `output` with `.report.json` added.
            units: 'm', 'cm', 'mm', 'ft' or 'us-ft'.
            z_units: The same for heights, where theirs differs.
            columns: The columns of a table that has no header.
            overwrite: Replace an `output` that we did not write, or that was changed since.
            assume_airborne: Give an airborne model even a cloud that seems to be of another kind.
        """
        options = ReadOptions(units, columns, z_units)
        request = Request.of(
            votes=votes,
            keep=keep,
            relabel=relabel,
            classes=classes,
            other=other,
            map_codes=map_codes,
            trust_ground=trust_ground,
            ground_codes=ground_codes,
            confidence=confidence,
            probabilities=probabilities,
            height_above_ground=height_above_ground,
            report=report,
            assume_airborne=assume_airborne,
        )
        controls = self.controls(request)
        if report and output is None:
            raise InputError('`report` needs an `output`, beside which it is written')
        if not isinstance(cloud, str | os.PathLike):
            if output is not None or request.needs_classes or columns:
                raise InputError(
                    '`output`, `keep`, `relabel`, `trust_ground` and `columns` need a file, '
                    'not an array'
                )
            with faults_of('the array'):
                points = cloud_of_arrays(cloud, fields or {}, self.spec.field_set, options)
                answers = self._answer(in_chunks(points), controls)
            return _arrays(answers, UNITS[z_units or units or 'm'])
        source = locate(cloud)
        if fields:
            raise InputError(f'{source}: a file gives its own fields; `fields` is for an array')
        with Staging() as staging:
            file = open_staged(source, options, staging)
            if output is not None:
                guard = Guard([source, file.sidecar_origin, self.path], overwrite)
                return self.write(file, locate_output(output), guard, request)
            with faults_of(file.path):
                return _arrays(self._answer(self._chunks(file, request), controls), _z_unit(file))

    def controls(self, request: Request) -> Controls:
        """Raise InputError if the request does not suit this model."""
        return Controls(request, self._names)

    def write(
        self,
        file: CloudFile,
        output: Location,
        guard: Guard,
        request: Request,
        *,
        context: Context | None = None,
        job: str | None = None,
        progress: bool = False,
    ) -> Summary:
        """Write a labelled copy of `file` and any report, and record that `job` made them."""
        controls = self.controls(request)
        probabilities = {f'probability_{code}': code for code in controls.columns}
        names = [*probabilities] * request.probabilities
        names += [HEIGHT_FIELD] * request.height_above_ground
        file.check_output(output, controls.written_codes, request.confidence, names)
        guard.check(outputs_of(output, request))
        scratch = scratch_place(output.parent)
        title = file.path.name if progress else None
        facts: dict[str, Any] = {}
        with (
            guard.writing(output, job=job, facts=facts, copy_of=file.origin) as draft,
            file.decoded(scratch) as file,
            faults_of(file.path),
        ):
            answers = self._answer(self._chunks(file, request), controls, context, scratch, title)
            extra = {name: answers.probability(code) for name, code in probabilities.items()}
            if request.height_above_ground:
                extra[HEIGHT_FIELD] = answers.height(_z_unit(file))
            file.write_labelled(
                draft,
                answers.codes,
                answers.confidence if request.confidence else None,
                keep=answers.is_kept,
                extra={name: extra[name] for name in names},
            )
            facts.update(vars(answers.summary))
            remove_stale_report(output, guard)
        if request.report:
            text = report_text(file, output, self._identity, controls, answers.summary)
            with guard.writing(report_path(output), job=job) as draft:
                draft.write_bytes(text.encode())
        return answers.summary

    def _answer(
        self,
        chunks: Iterable[Cloud],
        controls: Controls,
        context: Context | None = None,
        scratch: Path | None = None,
        title: str | None = None,
    ) -> Answers:
        request = controls.request
        if self.spec.airborne and not request.assume_airborne:
            chunks = checking_airborne(chunks)
        labeller = self._labeller(request, scratch, title)
        return answer(chunks, labeller, controls, self._bands, context)

    def _labeller(self, request: Request, scratch: Path | None, title: str | None) -> Labeller:
        noise_classes = None
        if self.spec.airborne and {asprs.NOISE, asprs.HIGH_NOISE} <= set(self.codes):
            noise_classes = self.codes.index(asprs.NOISE), self.codes.index(asprs.HIGH_NOISE)
        return Labeller(
            self._readout,
            self.spec.grid,
            self.spec.crop_points,
            self.spec.field_set,
            votes=request.votes,
            margin=self.spec.margin,
            noise_classes=noise_classes,
            device=self.device,
            scratch=scratch,
            progress=title,
        )

    def _chunks(self, file: CloudFile, request: Request) -> Iterator[Cloud]:
        if request.needs_classes and not file.has_labels:
            raise InputError(f'{file.path}: has no classes to keep, relabel or trust')
        return self.spec.field_set.chunks_of(file)


def _z_unit(file: CloudFile) -> float:
    """The metres in one unit of its heights."""
    return abs(file.conversion.scale[2])


def _arrays(answers: Answers, z_unit: float) -> Any:
    request = answers.controls.request
    arrays = [np.maximum(answers.codes[:], asprs.NEVER_CLASSIFIED)]
    if request.confidence:
        arrays.append(answers.confidence[:].copy())
    if request.probabilities:
        columns = [answers.probability(code)[:] for code in answers.controls.columns]
        arrays.append(np.stack(columns, axis=1))
    if request.height_above_ground:
        arrays.append(answers.height(z_unit)[:])
    return tuple(arrays) if len(arrays) > 1 else arrays[0]
