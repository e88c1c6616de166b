"""A segmentor that labels every raw point of a scene, as the `predict` command does."""

from typing import Any

import numpy as np
import torch
from mmdet3d.models import EncoderDecoder3D
from mmdet3d.registry import MODELS
from mmdet3d.structures import PointData
from torch import Tensor

from ..errors import InputError
from ..inference.labeller import Column, Labeller
from ..scenes import Points, in_chunks

_IN_MEMORY_POINTS = 10_000_000


@MODELS.register_module()
class CFSASegmentor(EncoderDecoder3D):
    """`EncoderDecoder3D` with another `predict`.

    Its `test_cfg` has `grid`, `crop_points`, `fields` (the names of the columns after xyz) and,
    optionally, `votes`.
    """

    def predict(self, inputs: dict, samples: list, rescale: bool = True) -> list:
        labeller = Labeller(
            lambda crop: self.encode_decode(crop, [{}]),
            self.num_classes,
            device=next(self.parameters()).device,
            **self.test_cfg,
        )
        if 'points' not in inputs:
            return [_label_source(labeller, sample) for sample in samples]
        logits = [
            _logits(labeller, points, sample) for points, sample in zip(inputs['points'], samples)
        ]
        return self.postprocess_result(logits, samples)


def _logits(labeller: Labeller, points: Tensor, sample: Any) -> Tensor:
    """(C, N) logarithms of the probabilities, which the softmax of `Seg3DTTAModel` undoes."""
    name, array = sample.get('lidar_path', 'the cloud'), points.detach().cpu().numpy()
    if array.shape[1] != 3 + len(labeller.fields):
        raise InputError(
            f'{name}: has {array.shape[1]} columns, not xyz and {list(labeller.fields)}'
        )
    probabilities = labeller.probabilities(in_chunks(Points(array[:, :3], array[:, 3:])), name)
    return torch.from_numpy(probabilities).to(points.device).clamp_(min=1e-30).log_().T


def _label_source(labeller: Labeller, sample: Any) -> Any:
    """Stream a scene. One that fits in memory gets the fields that stock metrics read, too."""
    results = labeller.labels(sample.source.chunks(), sample.lidar_path)
    sample.streamed_labels = Column(results, len(results), lambda rows: rows['label'].clip(0))
    if len(results) <= _IN_MEMORY_POINTS:
        predicted = torch.from_numpy(sample.streamed_labels[:].astype(np.int64))
        sample.pred_pts_seg = PointData(pts_semantic_mask=predicted)
        if sample.source.labelled:
            truth = np.concatenate([np.empty(0, np.int64), *sample.source.labels()])
            sample.eval_ann_info = {'pts_semantic_mask': truth}
    return sample
