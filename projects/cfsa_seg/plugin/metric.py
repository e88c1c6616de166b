"""Scores at full resolution, and leaderboard files."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmdet3d.registry import METRICS
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log

from ..errors import InputError
from ..files import atomic_path
from ..report.scores import Scores, confusion_matrix
from ..submissions import FORMATS


@METRICS.register_module()
class SceneMetric(BaseMetric):
    """mmdet3d's `SegMetric` under the same keys, keeping only a confusion matrix a scene.

    Args:
        submission: The benchmark: 'semantickitti', 'semantic3d' or 'scannet'.
        submission_prefix: The folder for predictions. They are packed into that name + .zip.
        out_file: Where to write the scores and the confusion matrix as JSON.
    """

    def __init__(
        self,
        submission: str | None = None,
        submission_prefix: str | None = None,
        out_file: str | None = None,
        collect_device: str = 'cpu',
        prefix: str = '',
    ) -> None:
        super().__init__(collect_device, prefix or 'unused')
        self.prefix = prefix or None  # mmengine warns of a missing one.
        if submission_prefix and submission not in FORMATS:
            raise InputError(
                f'submission_prefix needs submission to be one of {", ".join(FORMATS)}'
            )
        self.submission, self.out_file = FORMATS.get(submission or ''), out_file
        self.folder = Path(submission_prefix) if submission_prefix else None

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            if 'streamed_labels' in sample:
                predicted = sample['streamed_labels']
                truth = sample['source'].labels() if sample['source'].labelled else None
            else:
                predicted = sample['pred_pts_seg']['pts_semantic_mask'].cpu().numpy()
                mask = (sample.get('eval_ann_info') or {}).get('pts_semantic_mask')
                truth = None if mask is None else [mask]
            matrix = None if truth is None else self._count(truth, predicted)
            written = None
            if self.folder and self.submission:
                written = self.submission.write_scan(self.folder, sample['lidar_path'], predicted)
            elif matrix is None:
                raise InputError(
                    f'{sample.get("lidar_path")}: has no labels to score; '
                    'set test_evaluator.submission_prefix to write predictions'
                )
            # Exactly one result a sample: that is how mmengine drops the ranks' padding.
            self.results.append((matrix, written))

    def _count(self, truth: Any, predicted: Any) -> np.ndarray:
        classes, start = len(self.dataset_meta['classes']), 0
        matrix = np.zeros((classes, classes), np.int64)
        for labels in truth:
            matrix += confusion_matrix(labels, predicted[start : start + len(labels)], classes)
            start += len(labels)
        return matrix

    def compute_metrics(self, results: list) -> dict[str, float]:
        if self.folder and self.submission:
            archive = Path(f'{self.folder.resolve()}.zip')
            self.submission.pack(self.folder, (file for _, file in results), archive)
            print_log(f'Wrote {archive}', 'current')
        if any(matrix is None for matrix, _ in results):
            return {}
        scores = Scores(np.sum([matrix for matrix, _ in results], 0), self.dataset_meta['classes'])
        print_log(f'\n{scores.table()}', 'current')
        if self.out_file:
            with atomic_path(Path(self.out_file)) as draft:
                draft.write_text(json.dumps(scores.as_dict()))
        overall = {'miou': scores.miou, 'acc': scores.oa, 'acc_cls': scores.macc}
        if self.submission is FORMATS['semantickitti']:
            overall['miou_absent_as_zero'] = scores.miou_absent_as_zero
        return dict(zip(scores.names, scores.iou.tolist())) | overall
