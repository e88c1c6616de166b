"""Finding cloud files, and opening each with the reader for its suffix."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Generic

import numpy as np

from ..errors import InputError
from ..urls import Location, Where
from . import text
from .cloud import CHUNK, ReadOptions, naming
from .cloud_file import CloudFile
from .kitti import KittiFile
from .labelling import UNLABELLED
from .las import LasFile
from .names import TEXT_SUFFIXES
from .npy import NpyFile
from .pcd import PcdFile
from .ply import PlyFile
from .sidecars import KITTI_CLASS_MASK, LabelLines, kitti_labels

_READERS: dict[str, Callable[[Path, ReadOptions], CloudFile]] = {
    '.las': LasFile,
    '.laz': LasFile,
    '.ply': PlyFile,
    '.pcd': PcdFile,
    **dict.fromkeys(TEXT_SUFFIXES, text.TextFile),
    '.bin': KittiFile,
    '.npy': NpyFile,
}
SUFFIXES = tuple(_READERS)
_SIGNATURES = {
    b'LASF': '.las',
    b'ply\n': '.ply',
    b'ply\r': '.ply',
    b'# .PCD': '.pcd',
    b'\x93NUMPY': '.npy',
}
_KITTI_NOTES = ('calib.txt', 'poses.txt', 'times.txt')
_DEFAULTS = ReadOptions()


def open_cloud(path: str | Path, options: ReadOptions = _DEFAULTS) -> CloudFile:
    """Read and check a file's header. Faults further in are raised as its points are read."""
    path = Path(path)
    with naming(path):
        with path.open('rb') as file:
            start = file.read(8)
        reader = _READERS.get(path.suffix.lower())
        if reader is None:
            raise InputError(f'is not of a supported type ({", ".join(SUFFIXES)})')
        if not start:
            raise InputError('is empty')
        for signature, suffix in _SIGNATURES.items():
            if start.startswith(signature) and _READERS[suffix] is not reader:
                raise InputError(f'is misnamed: it is a {suffix} file')
        return reader(path, options)


def read_labels(
    path: str | Path,
    options: ReadOptions = _DEFAULTS,
    size: int = CHUNK,
    zero_is_class: bool = False,
) -> Iterator[np.ndarray]:
    """Yield the int64 codes of a cloud, a .label or a .labels file, as `Cloud.truth` has them."""
    path = Path(path)
    match path.suffix.lower():
        case '.label':
            with naming(path):
                for raw in kitti_labels(path).blocks(size):
                    yield (raw & KITTI_CLASS_MASK).astype(np.int64)
        case '.labels':
            with naming(path), closing(LabelLines(path)) as lines:
                for codes in lines.blocks(size):
                    yield np.maximum(codes, UNLABELLED)
        case _:
            yield from open_cloud(path, options).label_chunks(size, zero_is_class)


@dataclass(frozen=True)
class Search(Generic[Where]):
    """What lies under some paths, hidden files aside."""

    clouds: list[Where]  # The files given, and the cloud files under the folders given, each once.
    passed_over: list[Where]  # The folders' other files.


def search_clouds(paths: Iterable[Where]) -> Search[Where]:
    clouds: dict[Where, None] = {}
    others: dict[Where, None] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f'{path}: no such file or folder')
        if not path.is_dir():
            clouds[path] = None
            continue
        for file in sorted(_files_under(path, set())):
            (clouds if _is_cloud(file) else others)[file] = None
    return Search(list(clouds), [file for file in others if file not in clouds])


def _is_cloud(file: Location) -> bool:
    is_kitti_note = file.name in _KITTI_NOTES and file.with_name('velodyne').exists()
    return file.suffix.lower() in _READERS and not is_kitti_note


def _files_under(folder: Where, visited: set[Where]) -> Iterator[Where]:
    if folder.resolve() in visited:  # Links can form a loop.
        return
    visited.add(folder.resolve())
    with naming(folder):
        paths = [path for path in folder.iterdir() if not path.name.startswith('.')]
    for path in sorted(paths, key=lambda path: path.name):
        if path.is_dir():
            yield from _files_under(path, visited)
        else:
            yield path
