"""mmdet3d's info files, and the account of a run."""

import hashlib
import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..outputs import Guard
from ..records import finished

Entry = dict[str, Any]


def info_entry(points: str, width: int, mask: str | None) -> Entry:
    entry: Entry = {'lidar_points': {'lidar_path': points, 'num_pts_feats': width}}
    return entry if mask is None else entry | {'pts_semantic_mask_path': mask}


def write_index(guard: Guard, path: Path, data: bytes) -> None:
    """Write a small file, unless it is there already."""
    job = hashlib.sha256(data).hexdigest()
    if not finished(path, job):
        with guard.writing(path, job=job) as draft:
            draft.write_bytes(data)


@dataclass
class Report:
    """What a run did. Scenes that were skipped or failed are in no info file."""

    indexed: dict[Path, int] = field(default_factory=dict)  # Scenes in each info file.
    skipped: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)

    def write_infos(self, guard: Guard, path: Path, dataset: str, entries: list[Entry]) -> None:
        infos = {
            'metainfo': {'dataset': dataset, 'info_version': '1.1'},
            'data_list': [entry | {'sample_idx': index} for index, entry in enumerate(entries)],
        }
        write_index(guard, path, pickle.dumps(infos))
        self.indexed[path] = len(entries)
