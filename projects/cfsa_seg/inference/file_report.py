"""The JSON report beside a labelled copy. It has no time, folder or host, so reruns agree."""

import json
from collections import Counter
from dataclasses import asdict

from .. import __version__
from ..io import CloudFile
from ..outputs import Guard
from ..records import digest, matching_record
from ..urls import Location
from .census import Summary
from .controls import Controls
from .request import Request

FORMAT_VERSION = 1


def report_path(output: Location) -> Location:
    return output.with_name(f'{output.name}.report.json')


def outputs_of(output: Location, request: Request) -> list[Location]:
    """All the files that labelling to `output` writes."""
    return [output, report_path(output)] if request.report else [output]


def remove_stale_report(output: Location, guard: Guard) -> None:
    """Ours would describe a file that is gone. One that somebody has changed is theirs."""
    if matching_record(report_path(output)):
        guard.remove(report_path(output))


def report_text(
    file: CloudFile, output: Location, model: dict[str, str], controls: Controls, summary: Summary
) -> str:
    options = asdict(controls.request) | asdict(file.options)
    options['map_codes'] = dict(controls.request.map_codes)
    del options['report']
    memos = output.parent if file.path == file.origin else None  # A staged copy is new each time.
    report = {
        'format': FORMAT_VERSION,
        'cfsa_seg': __version__,
        'input': {'name': file.path.name, 'sha256': digest(file.path, memos)},
        'output': {'name': output.name, 'sha256': digest(output, output.parent)},
        'model': model,
        'options': options,
        'class_names': controls.names,
    }
    for name, value in vars(summary).items():
        report[name] = dict(sorted(value.items())) if isinstance(value, Counter) else value
    return json.dumps(report, indent=2, default=lambda number: number.item()) + '\n'
