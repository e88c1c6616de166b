"""S3DIS: a room's annotation files become one scene."""

import io
import re
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..errors import InputError
from ..io.cloud import naming
from ..io.text_rows import TextRows
from ..outputs import Guard
from .infos import Report, write_index
from .scenes import ROWS_AT_ONCE, Facts, RawScan, convert_scenes

S3DIS_CLASSES = (
    *('ceiling', 'floor', 'wall', 'beam', 'column', 'window', 'door'),
    *('table', 'chair', 'sofa', 'bookcase', 'board', 'clutter'),
)
_RELEASES = ('.', 'Stanford3dDataset_v1.2_Aligned_Version', 'Stanford3dDataset_v1.2')
_COLUMNS = ('x', 'y', 'z', 'red', 'green', 'blue')
_CONTROL_BYTE = re.compile(r'[\x00-\x08\x0e-\x1f]')
_POINTS_PER_DRAW = 4096  # mmdet3d lists a room once for each so many points.


class _AnnotationRows(TextRows):
    def _tidy(self, row: str) -> str:
        """In a few rows of the release, a control byte stands for a space or a late decimal."""
        spaced = _CONTROL_BYTE.sub(' ', row)
        return spaced if len(spaced.split()) == self.width else _CONTROL_BYTE.sub('0', row)


class _Room(RawScan):
    width = len(_COLUMNS)

    def convert(self, points: BinaryIO, mask: BinaryIO | None) -> Facts:
        assert mask is not None
        blocks, class_counts = [], [0] * len(S3DIS_CLASSES)
        for source in self.sources:
            kind = source.name.split('_')[0]
            label = S3DIS_CLASSES.index(kind if kind in S3DIS_CLASSES else 'clutter')
            with naming(source):
                rows = _AnnotationRows(source, 0, self.width)
                for columns in rows.read(ROWS_AT_ONCE, _COLUMNS, _COLUMNS):
                    blocks.append(np.stack(list(columns.values()), axis=1))
                    if not np.isfinite(blocks[-1]).all():
                        raise InputError('has a NaN or infinite value')
                    mask.write(np.full(len(blocks[-1]), label, np.int64).data)
                    class_counts[label] += len(blocks[-1])
        if not blocks:
            raise InputError(f'{self.sources[0].parent}: has no points')
        # mmdet3d's models expect a room to start at the origin.
        corner = np.min([block[:, :3].min(axis=0) for block in blocks], axis=0)
        for block in blocks:
            block[:, :3] -= corner
            points.write(block.astype(np.float32).data)
        return {'class_counts': class_counts}


def prepare_s3dis(root: Path, out_dir: Path, workers: int = 4, overwrite: bool = False) -> Report:
    """Convert the areas found under `root` for mmdet3d's S3DISSegDataset."""
    root, out_dir = Path(root), Path(out_dir)
    release = next(
        (root / name for name in _RELEASES if any((root / name).glob('Area_*/*/Annotations'))), None
    )
    if release is None:
        raise InputError(f'{root}: has no Area_N/ROOM/Annotations; unpack {_RELEASES[1]}.zip there')
    report = Report()
    areas = {}
    for area in sorted(release.glob('Area_[1-6]')):
        instance_masks = (out_dir / 'instance_mask').glob(f'{area.name}_*.bin')
        if _infos_path(out_dir, area.name).exists() and any(instance_masks):
            # Its instance masks and boxes would not survive points in another order.
            report.skipped.append(f'{area.name} is already prepared by mmdet3d in {out_dir}')
        else:
            areas[area.name] = _find_rooms(area, report)
    guard = Guard(overwrite=overwrite)
    for name in areas:
        indices = [_infos_path(out_dir, name), *_seg_info_paths(out_dir, name)]
        guard.check(indices, may_be_skipped=True)
    all_rooms = [room for rooms in areas.values() for room in rooms]
    converted = convert_scenes(all_rooms, out_dir, workers, guard, report)
    for name, rooms in areas.items():
        done = [room for room in rooms if room.name in converted]
        counts = np.array([converted[room.name]['class_counts'] for room in done], np.int64)
        arrays = _seg_info(counts.reshape(-1, len(S3DIS_CLASSES)))
        for path, array in zip(_seg_info_paths(out_dir, name), arrays):
            np.save(data := io.BytesIO(), array)
            write_index(guard, path, data.getvalue())
        entries = [room.entry() for room in done]
        report.write_infos(guard, _infos_path(out_dir, name), 's3dis', entries)
    return report


def _infos_path(out_dir: Path, area: str) -> Path:
    return out_dir / f's3dis_infos_{area}.pkl'


def _seg_info_paths(out_dir: Path, area: str) -> list[Path]:
    names = ('resampled_scene_idxs', 'label_weight')
    return [out_dir / 'seg_info' / f'{area}_{name}.npy' for name in names]


def _find_rooms(area: Path, report: Report) -> list[_Room]:
    rooms = []
    for folder in sorted(filter(Path.is_dir, area.glob('[!.]*'))):
        if sources := tuple(sorted(folder.glob('Annotations/[!.]*.txt'))):
            rooms.append(_Room(f'{area.name}_{folder.name}', sources, labelled=True))
        else:
            report.skipped.append(f'{folder}: has no annotations')
    return rooms


def _seg_info(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rooms to draw, with repeats, and the class weights, from (rooms, classes) counts."""
    total = max(int(counts.sum()), 1)
    draws = np.round(counts.sum(axis=1) / total * (total // _POINTS_PER_DRAW)).astype(int)
    rooms = np.repeat(np.arange(len(counts), dtype=np.int32), draws.clip(1))
    weights = 1 / np.log(1.2 + counts.sum(axis=0) / total)
    return rooms, weights.astype(np.float32)
