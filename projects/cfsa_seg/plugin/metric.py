"""Scores at full resolution, and leaderboard files."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet3d.registry import METRICS
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log

from ..classes import count_classes
from ..errors import InputError
from ..io import UNLABELLED
from ..outputs import Guard
from ..report.scores import Scores, confusion_matrix
from ..submissions import FORMATS
from .sources import Source


@dataclass
class _Counts:
    matrix: np.ndarray
    left_out: Counter[int]  # The points that were not scored, by code.


@METRICS.register_module()
class SceneMetric(BaseMetric):
    """mmdet3d's `SegMetric` under the same keys, keeping only a confusion matrix a scene.

    Args:
        submission: The benchmark: 'semantickitti', 'semantic3d' or 'scannet'.
        submission_prefix: The folder for predictions. They are packed into that name + .zip.
        out_file: Where to write the scores and the confusion matrix as JSON.
        job: What the record of that file says it was made from.
        description: For SemanticKITTI's description.txt: `name`, `pdf_url` and `code_url`.
    """

    def __init__(
        self,
        submission: str | None = None,
        submission_prefix: str | None = None,
        out_file: str | None = None,
        collect_device: str = 'cpu',
        prefix: str = '',
        job: str | None = None,
        description: dict[str, str] | None = None,
    ) -> None:
        super().__init__(collect_device, prefix or 'unused')
        self.prefix = prefix or None  # mmengine warns of a missing one.
        if submission_prefix and submission not in FORMATS:
            raise InputError(
                f'submission_prefix needs submission to be one of {", ".join(FORMATS)}'
            )
        self.submission = FORMATS.get(submission) if submission else None
        self.description = self.submission.description(description or {}) if self.submission else ''
        self.out_file = Path(out_file) if out_file else None
        self.folder = Path(submission_prefix) if submission_prefix else None
        self.job, self.guard = job, Guard()

    def check_outputs(self, guard: Guard, scans: Iterable[str]) -> None:
        """Write under this guard, and refuse now what it would refuse at the end."""
        self.guard = guard
        guard.check([self.out_file] if self.out_file else [])
        if self.folder and self.submission:
            self.submission.check(self.folder, scans, _archive_of(self.folder), guard)

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for index, sample in enumerate(data_samples):
            counts = None
            if 'streamed_labels' in sample:
                predicted = sample['streamed_labels']
                if sample['source'].labelled:
                    counts = self._count_streamed(sample['source'], predicted)
            else:
                predicted = sample['pred_pts_seg']['pts_semantic_mask'].cpu().numpy()
                truth = (sample.get('eval_ann_info') or {}).get('pts_semantic_mask')
                if truth is not None:
                    counts = self._count_loaded(truth, predicted, _points(data_batch, index))
            written = None
            if self.folder and self.submission:
                written = self.submission.write_scan(
                    self.folder, sample['lidar_path'], predicted, self.guard
                )
            elif counts is None:
                raise InputError(
                    f'{sample.get("lidar_path")}: has no labels to score; '
                    'set test_evaluator.submission_prefix to write predictions'
                )
            # Exactly one result a sample: that is how mmengine drops the ranks' padding.
            self.results.append((counts, written))

    def _count_streamed(self, source: Source, predicted: Any) -> _Counts:
        classes, start = len(self.dataset_meta['classes']), 0
        matrix, left_out = np.zeros((classes, classes), np.int64), Counter[int]()
        for codes in source.codes():
            labels = source.indices(codes)
            matrix += confusion_matrix(labels, predicted[start : start + len(labels)], classes)
            left_out.update(count_classes(codes[labels >= classes], source.path))
            start += len(labels)
        return _Counts(matrix, left_out)

    def _count_loaded(
        self, truth: np.ndarray, predicted: np.ndarray, points: torch.Tensor | None
    ) -> _Counts:
        if points is not None and len(points) == len(truth):
            truth = np.where(points[:, :3].isfinite().all(1).cpu().numpy(), truth, UNLABELLED)
        matrix = confusion_matrix(truth, predicted, len(self.dataset_meta['classes']))
        unscored = len(truth) - int(matrix.sum())
        return _Counts(matrix, Counter({UNLABELLED: unscored}))

    def compute_metrics(self, results: list) -> dict[str, float]:
        if self.folder and self.submission:
            archive = _archive_of(self.folder)
            files = (file for _, file in results)
            self.submission.pack(self.folder, files, archive, self.guard, self.description)
            print_log(f'Wrote {archive}', 'current')
        scenes = [counts for counts, _ in results]
        if any(counts is None for counts in scenes):
            return {}
        matrix = np.sum([counts.matrix for counts in scenes], 0)
        left_out = sum((counts.left_out for counts in scenes), Counter[int]())
        scores = Scores(matrix, self.dataset_meta['classes'], left_out)
        print_log(f'\n{scores.table()}', 'current')
        if self.out_file:
            with self.guard.writing(self.out_file, job=self.job) as draft:
                draft.write_text(json.dumps(scores.as_dict()))
        overall = {'miou': scores.miou, 'acc': scores.oa, 'acc_cls': scores.macc}
        if self.submission is FORMATS['semantickitti']:
            overall['miou_absent_as_zero'] = scores.miou_absent_as_zero
        return dict(zip(scores.names, scores.iou.tolist())) | overall


def _archive_of(folder: Path) -> Path:
    return Path(f'{folder.resolve()}.zip')


def _points(data_batch: Any, index: int) -> torch.Tensor | None:
    """A sample's points as they were loaded. An offline evaluation has none."""
    inputs = data_batch['inputs'] if data_batch else {}
    if isinstance(inputs, list):  # Test-time augmentation gives one for each view.
        inputs = inputs[0]
    return inputs['points'][index] if 'points' in inputs else None
