"""Semantic3D: text scans of up to 17 GB become binary scenes, in constant memory."""

import re
from contextlib import closing, nullcontext
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..errors import InputError
from ..io.cloud import naming
from ..io.sidecars import LabelLines
from ..io.text_rows import TextRows
from ..outputs import Guard
from .infos import Entry, Report
from .scenes import ROWS_AT_ONCE, Facts, RawScan, convert_scenes

_COLUMNS = ('x', 'y', 'z', 'intensity', 'red', 'green', 'blue')
_LAST_CLASS = 8
_VALIDATION = ('bildstein_station3_', 'sg27_station2_')
_SEMANTIC8 = re.compile(
    r'(birdfountain_station1|castleblatten_station[15]|stgallencathedral_station[136]'
    r'|marketplacefeldkirch_station[147]|sg27_station(3|6|8|10)|sg28_station[25])_'
)
_FAR = 2048  # Metres. Up to twice this, float32 is exact to an eighth of a millimetre.


class _Scan(RawScan):
    width = len(_COLUMNS)

    def convert(self, points: BinaryIO, mask: BinaryIO | None) -> Facts:
        scan, offset = self.sources[0], None
        with naming(scan), closing(LabelLines(self.sources[1])) if mask else nullcontext() as lines:
            for columns in TextRows(scan, 0, self.width).read(ROWS_AT_ONCE, _COLUMNS, _COLUMNS):
                block = np.stack(list(columns.values()), axis=1)
                if not np.isfinite(block).all():
                    raise InputError('has a NaN or infinite value')
                if offset is None:
                    centre = np.median(block[:, :3], axis=0).round()
                    offset = np.where(np.abs(centre) > _FAR, centre, 0)
                block[:, :3] -= offset
                points.write(block.astype(np.float32).data)
                if mask and lines:
                    labels = lines.take(len(block))
                    if labels.min() < 0 or labels.max() > _LAST_CLASS:
                        raise InputError(f'has labels outside 0-{_LAST_CLASS}')
                    mask.write(labels.data)
            if offset is None:
                raise InputError('is empty')
            if lines:
                lines.check_finished()
        return {'offset': offset.tolist()}


def prepare_semantic3d(
    root: Path, out_dir: Path, workers: int = 4, overwrite: bool = False
) -> Report:
    """Convert the unpacked scans found under `root`, and index them by split."""
    root, out_dir = Path(root), Path(out_dir)
    report = Report()
    scans = _find_scans(root, report)
    splits: dict[str, list[Entry]] = {'train': [], 'val': [], 'reduced8': [], 'semantic8': []}
    paths = {split: out_dir / f'semantic3d_infos_{split}.pkl' for split in splits}
    guard = Guard(overwrite=overwrite)
    guard.check(paths.values(), may_be_skipped=True)
    converted = convert_scenes(scans, out_dir, workers, guard, report)
    for scan in scans:
        if scan.name in converted:
            splits[_split(scan.name)].append(scan.entry() | converted[scan.name])
    for split, entries in splits.items():
        report.write_infos(guard, paths[split], 'semantic3d', entries)
    return report


def _split(name: str) -> str:
    name = name.lower()
    if name.endswith('-reduced'):
        return 'reduced8'
    if _SEMANTIC8.match(name):
        return 'semantic8'
    return 'val' if name.startswith(_VALIDATION) else 'train'


def _find_scans(root: Path, report: Report) -> list[_Scan]:
    label_files = {path.stem: path for path in sorted(root.rglob('[!.]*.labels'))}
    scans: dict[str, _Scan] = {}
    for path in sorted(root.rglob('[!.]*.txt')):
        name = path.stem
        # The neugasse archive unpacks without its name, which its labels have.
        labels = label_files.get(name) or label_files.get(f'neugasse_{name}')
        if name in scans:
            report.skipped.append(f'{path}: has the name of {scans[name].sources[0]}')
        elif _split(name) in ('reduced8', 'semantic8'):
            scans[name] = _Scan(name, (path,), labelled=False)
        elif labels:
            scans[name] = _Scan(name, (path, labels), labelled=True)
        else:
            report.skipped.append(f'{path}: is no test scan, and has no .labels file')
    if not scans:
        raise InputError(
            f'{root}: has no test scans and no labelled scans; '
            'unpack the .txt and .labels files from semantic3d.net there'
        )
    return list(scans.values())
