"""A segmentor that labels every raw point of a scene, as the `predict` command does."""

from typing import Any

import numpy as np
import torch
from mmdet3d.models import EncoderDecoder3D
from mmdet3d.registry import MODELS
from mmdet3d.structures import PointData
from torch import Tensor

from ..errors import InputError, faults_of
from ..fields import FieldSet
from ..inference.labeller import Labeller
from ..inference.readouts import readout_of
from ..model.spec import sized_parts
from ..nn.registry import PARTS
from ..scenes import in_chunks
from ..table import Column
from .loaded import cloud_of

_IN_MEMORY_POINTS = 10_000_000


@MODELS.register_module()
class CFSASegmentor(EncoderDecoder3D):
    """`EncoderDecoder3D` with another `predict`.

    Its `test_cfg` has `grid`, `crop_points`, `fields` (the names of the columns after xyz) and,
    optionally, `votes`, `margin` and a `FieldSet`'s `derived` and `scaling`. If the backbone,
    neck and head are all ours, their `in_channels` can be left out.
    """

    def __init__(self, **arguments: Any) -> None:
        head = arguments['decode_head']
        if head['type'] in PARTS and 'in_channels' not in head:
            arguments |= sized_parts(arguments)
        super().__init__(**arguments)

    def loss(self, inputs: dict, samples: list) -> dict[str, Tensor]:
        if getattr(self.decode_head, 'labels_points', False):
            width = self.backbone.in_channels
            for points, sample in zip(inputs['points'], samples):
                if points.shape[1] != 2 * width:
                    raise InputError('a head that labels points needs SampleCrop(raw_points=True)')
                sample.gt_pts_seg.details = points[:, width:]
            inputs = {**inputs, 'points': [points[:, :width] for points in inputs['points']]}
        return super().loss(inputs, samples)

    def predict(self, inputs: dict, samples: list, rescale: bool = True) -> list:
        settings = self.test_cfg
        labeller = Labeller(
            readout_of(self),
            settings['grid'],
            settings['crop_points'],
            FieldSet.of(settings),
            votes=settings.get('votes', 1),
            margin=settings.get('margin'),
            device=next(self.parameters()).device,
        )
        if 'points' not in inputs:
            return [_label_source(labeller, sample) for sample in samples]
        logits = [
            _logits(labeller, points, sample) for points, sample in zip(inputs['points'], samples)
        ]
        return self.postprocess_result(logits, samples)


def _logits(labeller: Labeller, points: Tensor, sample: Any) -> Tensor:
    """(C, N) logarithms of the probabilities, which the softmax of `Seg3DTTAModel` undoes."""
    with faults_of(sample.get('lidar_path', 'the cloud')):
        chunks = in_chunks(cloud_of(points, labeller.fields))
        probabilities = labeller.label(chunks, probabilities=True)[:]['probabilities'].copy()
    return torch.from_numpy(probabilities).to(points.device).clamp_(min=1e-30).log_().T


def _label_source(labeller: Labeller, sample: Any) -> Any:
    """Stream a scene. One that fits in memory gets the fields that stock metrics read, too."""
    with faults_of(sample.lidar_path):
        results = labeller.label(sample.source.chunks(labeller.fields))
    sample.streamed_labels = Column(results, lambda rows: rows['label'])
    if len(results) <= _IN_MEMORY_POINTS:
        predicted = torch.from_numpy(sample.streamed_labels[:].astype(np.int64))
        sample.pred_pts_seg = PointData(pts_semantic_mask=predicted)
        if sample.source.labelled:
            truth = np.concatenate([np.empty(0, np.int64), *sample.source.labels()])
            sample.eval_ann_info = {'pts_semantic_mask': truth}
    return sample
