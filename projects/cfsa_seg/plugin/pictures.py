"""`--show-dir` without a display."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmdet3d.registry import HOOKS
from mmengine.hooks import Hook

from ..fields import FieldSet
from ..outputs import Guard
from ..report.pictures import draw_cloud, draw_comparison
from .datasets import scan_paths

_MAX_POINTS = 2_000_000


@HOOKS.register_module()
class PictureHook(Hook):
    """Saves each test scene's truth beside its prediction, in `test_out_dir`.

    It takes, and ignores, the other settings that mmdet3d's own `tools/test.py` gives its hook.
    """

    def __init__(self, test_out_dir: str | None = None, **ignored: Any) -> None:
        self.folder = test_out_dir

    def before_test(self, runner: Any) -> None:
        if self.folder is not None:
            scans = scan_paths(runner.test_dataloader.dataset)
            _guard(runner).check(_picture_path(self.folder, scan) for scan in scans)

    def after_test_iter(
        self, runner: Any, batch_idx: int, data_batch: dict, outputs: Sequence
    ) -> None:
        if self.folder is None:
            return
        names = dict(enumerate(runner.test_dataloader.dataset.metainfo['classes']))
        unlabelled = len(names)
        for sample in outputs:
            xyz, truth, predicted = _streamed(sample) if 'source' in sample else _loaded(sample)
            with _guard(runner).writing(_picture_path(self.folder, sample.lidar_path)) as draft:
                if truth is None:
                    draw_cloud(draft, xyz, predicted, names)
                else:
                    truth = truth.clip(max=unlabelled)
                    draw_comparison(
                        draft, xyz, truth, predicted, names | {unlabelled: 'unlabelled'}
                    )


def _guard(runner: Any) -> Guard:
    return getattr(runner, 'guard', None) or Guard()  # mmengine's own runner has none.


def _picture_path(folder: str, lidar_path: str) -> Path:
    scan = Path(lidar_path)
    sequence = f'{scan.parents[1].name}_' if scan.parent.name == 'velodyne' else ''
    return Path(folder, f'{sequence}{scan.stem}.png')


def _loaded(sample: Any) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    predicted = sample.pred_pts_seg.pts_semantic_mask.cpu().numpy()
    # From the file, since test-time augmentation has moved the points of the batch.
    xyz = np.fromfile(sample.lidar_path, np.float32).reshape(len(predicted), -1)[:, :3]
    return xyz, (sample.eval_ann_info or {}).get('pts_semantic_mask'), predicted


def _streamed(sample: Any) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    source, start = sample.source, 0
    step = 1 + len(sample.streamed_labels) // _MAX_POINTS
    xyz, truth, predicted = [], [], []
    for chunk in source.chunks(FieldSet(), with_labels=source.labelled):
        rows = np.arange(0, len(chunk.xyz), step)
        xyz.append(chunk.xyz[rows])
        predicted.append(sample.streamed_labels[start : start + len(chunk.xyz)][rows])
        if source.labelled:
            truth.append(chunk.labels[rows])
        start += len(chunk.xyz)
    return np.vstack(xyz), np.hstack(truth) if truth else None, np.hstack(predicted)
