"""Finding cloud files, and opening each with the reader for its suffix."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from cfsa_seg.errors import InputError

from . import text
from .cloud import CHUNK, CloudFile, ReadOptions, naming
from .kitti import KittiFile
from .las import LasFile
from .npy import NpyFile
from .pcd import PcdFile
from .ply import PlyFile
from .sidecars import KITTI_CLASS_MASK, LabelLines, kitti_labels

_READERS: dict[str, Callable[[Path, ReadOptions], CloudFile]] = {
    '.las': LasFile,
    '.laz': LasFile,
    '.ply': PlyFile,
    '.pcd': PcdFile,
    **dict.fromkeys(text.SUFFIXES, text.TextFile),
    '.bin': KittiFile,
    '.npy': NpyFile,
}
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
            raise InputError(f'is not of a supported type ({", ".join(_READERS)})')
        if not start:
            raise InputError('is empty')
        for signature, suffix in _SIGNATURES.items():
            if start.startswith(signature) and _READERS[suffix] is not reader:
                raise InputError(f'is misnamed: it is a {suffix} file')
        return reader(path, options)


def read_labels(
    path: str | Path, options: ReadOptions = _DEFAULTS, size: int = CHUNK
) -> Iterator[np.ndarray]:
    """Yield the int64 codes of a cloud, a .label or a .labels file, `size` at a time."""
    path = Path(path)
    match path.suffix.lower():
        case '.label':
            with naming(path):
                for raw in kitti_labels(path).blocks(size):
                    yield (raw & KITTI_CLASS_MASK).astype(np.int64)
        case '.labels':
            with naming(path), closing(LabelLines(path)) as lines:
                yield from lines.blocks(size)
        case _:
            yield from open_cloud(path, options).label_chunks(size)


def find_clouds(paths: Iterable[Path]) -> list[Path]:
    """Return the files given, and the cloud files under the folders given, each once."""
    found: list[Path] = []
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f'{path}: no such file or folder')
        found += sorted(_search(path, set())) if path.is_dir() else [path]
    return list(dict.fromkeys(found))


def _search(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if folder.resolve() in visited:  # Links can form a loop.
        return
    visited.add(folder.resolve())
    with naming(folder):
        names = sorted(name for name in os.listdir(folder) if not name.startswith('.'))
    for name in names:
        path = folder / name
        if path.is_dir():
            yield from _search(path, visited)
        elif path.suffix.lower() in _READERS and not ('velodyne' in names and name in _KITTI_NOTES):
            yield path
