"""The networks that `ablations.py` compares, with trials of what paper 1 leaves open."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from cfsa_seg import ops
from cfsa_seg.nn import CFSA, HFF, register
from cfsa_seg.nn.cfsa import Stream
from cfsa_seg.nn.mlp import batch_norm, normalise

_NEIGHBOURS = 16


class _PlainSum(Stream):
    def gate(self, sums: Tensor, logits: Tensor) -> Tensor:
        return sums


class _StandardLogits(Stream):
    """Each point's logits have a spread of one, so that the softmax cannot saturate."""

    def gate(self, sums: Tensor, logits: Tensor) -> Tensor:
        return super().gate(sums, F.layer_norm(logits, logits.shape[1:]))


class _NormedValues(Stream):
    """Standard logits, and a norm on the values that makes them count as much as the residual."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels)
        self.norm = batch_norm(channels)
        self.gain = channels * _NEIGHBOURS / 4  # The weights add up to 1, and the residual K rows.

    def gate(self, sums: Tensor, logits: Tensor) -> Tensor:
        values = normalise(self.norm, ops.linear(sums, self.value.weight), act=False)
        return ops.gate(self.gain * values, F.layer_norm(logits, logits.shape[1:]), sums)


_TRIALS = {'sum': _PlainSum, 'logits': _StandardLogits, 'values': _NormedValues}


@register
class TrialCFSA(CFSA):
    def __init__(self, channels: int, out_channels: int, trial: str) -> None:
        super().__init__(channels, out_channels)
        self.streams.position, self.streams.feature = (_TRIALS[trial](channels) for _ in range(2))


@register
class SilentHFF(HFF):
    """Gives zeros at first, so the network starts as it would without it."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        nn.init.zeros_(self.fusions[-1].mlp.norm.weight)


def _pooling(kind: str, **arguments: Any) -> dict:
    return {'model.backbone.pooling': {'_delete_': True, 'type': kind, **arguments}}


def _neck(kind: str) -> dict:
    return {'model.neck': {'_delete_': True, 'type': kind}}


_BASELINE = _pooling('AttentivePooling')
_SAFEE = {'model.backbone.encoding': {'_delete_': True, 'type': 'SAFEE'}}
_TERRAIN = {
    'model.backbone.sampling': {'type': 'GridSampling'},
    'model.backbone.stem_channels': 32,
    'model.decode_head.type': 'PointHead',
    'model.test_cfg.derived': ['height_2', 'height_8', 'height_28', 'height_76'],
}


def _edge_max(pooled: bool) -> dict:
    blocks = [{'type': 'EdgeMaxBlock', 'steps': n, 'pooled': pooled} for n in (1, 2, 2, 2, 1)]
    return {'model.backbone.block': blocks, 'model.backbone.widths': (16, 40, 72, 112, 128)}


# Changes to the network of `_base_/models/recipe.py`.
VARIANTS = {
    'Baseline': _BASELINE,
    'CFSA, channel': _pooling('CFSA'),
    'CFSA, neighbour': _pooling('CFSA', reading='neighbour'),
    'CFSA, matrix': _pooling('CFSA', reading='matrix'),
    'HFF': _BASELINE | _neck('HFF'),
    'CFSA and HFF': _pooling('CFSA') | _neck('HFF'),
    'SA-FEE': _BASELINE | _SAFEE,
    'SA-FSP': _pooling('SAFSP'),
    'SA-FEE and SA-FSP': _SAFEE | _pooling('SAFSP'),
    'CFSA without its attention': _pooling('TrialCFSA', trial='sum'),
    'CFSA, standard logits': _pooling('TrialCFSA', trial='logits'),
    'CFSA, standard logits, normed values': _pooling('TrialCFSA', trial='values'),
    'CFSA and HFF that starts at zero': _pooling('CFSA') | _neck('SilentHFF'),
    'Terrain parts': _TERRAIN,
    'Terrain parts, edge-max': _TERRAIN | _edge_max(pooled=False),
    'Terrain parts, edge-max with CFSA': _TERRAIN | _edge_max(pooled=True),
}
