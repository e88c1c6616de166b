"""Copies of the input files, with the labels that the fitted wires and towers imply."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from .. import asprs
from ..io import UNLABELLED, Cloud, CloudFile
from . import codes
from .grid import Cell, by_cell
from .nearness import Hardware
from .store import is_placed


def write_mended(
    file: CloudFile, chunks: Iterable[Cloud], hardware: Hardware, is_shield: list[bool], path: Path
) -> int:
    """Return the number of points whose label changed."""
    wire_codes = np.where(is_shield, codes.SHIELD_WIRE, asprs.WIRE)
    changed = 0
    with tempfile.TemporaryFile(dir=path.parent) as spool:
        for cloud in chunks:
            assert cloud.labels is not None
            labels = np.full(len(cloud.xyz), UNLABELLED, np.int8)  # This keeps the file's own.
            placed = np.flatnonzero(is_placed(cloud))
            for cell, members in by_cell(cloud.xyz[placed]):
                own = placed[members]
                labels[own] = _mended(cell, cloud.xyz[own], cloud.labels[own], hardware, wire_codes)
            changed += int(((labels != UNLABELLED) & (labels != cloud.labels)).sum())
            spool.write(labels.data)
        spool.flush()
        # An empty file cannot be mapped.
        file.write_labelled(path, np.memmap(spool, np.int8, 'r') if spool.tell() else np.empty(0))
    return changed


def _mended(
    cell: Cell, xyz: np.ndarray, old: np.ndarray, hardware: Hardware, wire_codes: np.ndarray
) -> np.ndarray:
    new = np.full(len(xyz), UNLABELLED)
    for support in hardware.towers.near(cell):
        # Lower down, scrub may grow between the legs.
        is_high = xyz[:, 2] > support.frame.origin[2] + 0.4 * support.height
        is_kept = np.isin(old, codes.TOWERS + codes.NOISE + codes.GROUND)
        new[support.encloses(xyz) & is_high & ~is_kept] = asprs.TOWER
    owners = hardware.wires.owners(cell, xyz)
    new[owners >= 0] = wire_codes[owners[owners >= 0]]
    return new
