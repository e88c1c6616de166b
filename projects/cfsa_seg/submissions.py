"""Predictions in the formats that the benchmarks' servers take.

Each scan is a file of its own, so ranks can share a folder; one of them then packs the zip.
"""

import re
import zipfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath

import numpy as np

from .errors import InputError
from .io import CHUNK
from .io.labelling import Sliceable
from .outputs import Guard

_CAUTIOUS = Guard()


@dataclass(frozen=True)
class Submission:
    """A benchmark's file names, and the id that it gives to each class index."""

    entry_name: Callable[[PurePath], str]
    ids: tuple[int, ...]
    binary: bool = False
    lists_folders: bool = False
    asks: tuple[str, ...] = ()  # The lines of its description.txt, if it has one.

    def description(self, answers: Mapping[str, object]) -> str:
        """The text of description.txt. `pdf_url` answers "pdf url", and so on."""
        keys = {question.replace(' ', '_'): question for question in self.asks}
        for key, answer in answers.items():
            if key not in keys:
                known = ', '.join(keys) or 'nothing'
                raise InputError(f"this benchmark's description takes {known}, not {key}")
            if not isinstance(answer, str) or len(answer.splitlines()) > 1:
                raise InputError(f"the description's {key} must be one line of text, in quotes")
        return ''.join(f'{question}: {answers.get(key, "")}\n' for key, question in keys.items())

    def check(
        self, folder: Path, lidar_paths: Iterable[str], zip_path: Path, guard: Guard = _CAUTIOUS
    ) -> None:
        """Raise InputError now, rather than after the predictions, if a file may not be written."""
        files = [folder / self.entry_name(PurePath(path)) for path in lidar_paths]
        guard.check([*files, zip_path])

    def write_scan(
        self, folder: Path, lidar_path: str, labels: Sliceable, guard: Guard = _CAUTIOUS
    ) -> Path:
        """Write the labels of the scan at `lidar_path` under `folder`, and return the file."""
        path = folder / self.entry_name(PurePath(lidar_path))
        # Lines of unequal length are padded with NULs, which are dropped again below.
        records = (
            np.array(self.ids, '<u4') if self.binary else np.array([b'%d\n' % i for i in self.ids])
        )
        with guard.writing(path) as draft, draft.open('wb') as file:
            for start in range(0, len(labels), CHUNK):
                indices = np.asarray(labels[start : start + CHUNK])
                if indices.min() < 0 or indices.max() >= len(self.ids):
                    raise InputError(
                        f'{lidar_path}: a label is outside the {len(self.ids)} classes '
                        'of this benchmark'
                    )
                data = records[indices].tobytes()
                file.write(data if self.binary else data.replace(b'\0', b''))
        return path

    def pack(
        self,
        folder: Path,
        files: Iterable[Path],
        zip_path: Path,
        guard: Guard = _CAUTIOUS,
        description: str = '',
    ) -> None:
        """Zip exactly `files`, under their names relative to `folder`, and any `description`."""
        entries = {path.relative_to(folder) for path in files}
        if self.lists_folders:
            entries |= {parent for entry in entries for parent in entry.parents[:-1]}
        with (
            guard.writing(zip_path) as draft,
            zipfile.ZipFile(draft, 'w', zipfile.ZIP_DEFLATED, compresslevel=3) as archive,
        ):
            for entry in sorted(entries):
                archive.write(folder / entry, entry)
            if description:
                archive.writestr('description.txt', description)


def _semantickitti_name(scan: PurePath) -> str:
    sequence = scan.parent.parent.name
    if not re.fullmatch(r'\d\d', sequence):
        raise InputError(f'{scan}: expected a path like sequences/11/velodyne/000000.bin')
    return f'sequences/{sequence}/predictions/{scan.stem}.label'


def _semantic3d_name(scan: PurePath) -> str:
    match = re.match(r'([a-z0-9]+)_station(\d+)(_|$)', scan.stem.lower())
    if not match:
        raise InputError(f'{scan}: expected a Semantic3D name like sg27_station10_intensity_rgb')
    place = match[1].replace('marketplace', 'marketsquare')
    separator = '_' if place[-1].isdigit() else ''
    suffix = '-reduced' if scan.stem.endswith('-reduced') else ''
    return f'{place}{separator}{match[2]}{suffix}.labels'


FORMATS = {
    'semantickitti': Submission(
        _semantickitti_name,
        (10, 11, 15, 18, 20, 30, 31, 32, 40, 44, 48, 49, 50, 51, 70, 71, 72, 80, 81),
        binary=True,
        lists_folders=True,  # The official validator looks for them.
        asks=('name', 'pdf url', 'code url'),
    ),
    'semantic3d': Submission(_semantic3d_name, tuple(range(1, 9))),
    'scannet': Submission(
        lambda scan: f'{scan.stem}.txt', (*range(1, 13), 14, 16, 24, 28, 33, 34, 36, 39)
    ),
}
