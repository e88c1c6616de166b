"""`--show-dir` without a display."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmdet3d.registry import HOOKS
from mmengine.hooks import Hook

from ..report.pictures import draw_cloud, draw_comparison

_MAX_POINTS = 2_000_000


@HOOKS.register_module()
class PictureHook(Hook):
    """Saves each test scene's truth beside its prediction, in `test_out_dir`.

    It takes, and ignores, the other settings that mmdet3d's own `tools/test.py` gives its hook.
    """

    def __init__(self, test_out_dir: str | None = None, **ignored: Any) -> None:
        self.folder = test_out_dir

    def after_test_iter(
        self, runner: Any, batch_idx: int, data_batch: dict, outputs: Sequence
    ) -> None:
        if self.folder is None:
            return
        names = dict(enumerate(runner.test_dataloader.dataset.metainfo['classes']))
        for sample in outputs:
            xyz, truth, predicted = _streamed(sample) if 'source' in sample else _loaded(sample)
            scan = Path(sample.lidar_path)
            sequence = f'{scan.parents[1].name}_' if scan.parent.name == 'velodyne' else ''
            path = Path(self.folder, f'{sequence}{scan.stem}.png')
            if truth is None:
                draw_cloud(path, xyz, predicted, names)
            else:
                draw_comparison(
                    path,
                    xyz,
                    truth.clip(max=len(names)),
                    predicted,
                    names | {len(names): 'unlabelled'},
                )


def _loaded(sample: Any) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    predicted = sample.pred_pts_seg.pts_semantic_mask.cpu().numpy()
    # From the file, since test-time augmentation has moved the points of the batch.
    xyz = np.fromfile(sample.lidar_path, np.float32).reshape(len(predicted), -1)[:, :3]
    return xyz, (sample.eval_ann_info or {}).get('pts_semantic_mask'), predicted


def _streamed(sample: Any) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    source, start, parts = sample.source, 0, []
    step = 1 + len(sample.streamed_labels) // _MAX_POINTS
    for xyz, _, truth in source.chunks(with_labels=source.labelled):
        predicted = sample.streamed_labels[start : start + len(xyz)]
        parts.append(
            [a[::step].copy() for a in (xyz, predicted if truth is None else truth, predicted)]
        )
        start += len(xyz)
    xyz, truth, predicted = map(np.concatenate, zip(*parts))
    return xyz, truth if source.labelled else None, predicted
