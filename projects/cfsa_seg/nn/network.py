"""The whole network from plain data, as a model file describes it."""

import functools
from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from .attentive import SAFSP, AttentivePooling
from .cfsa import CFSA, CSA, DCSA, SSA
from .decoder import Decoder
from .encoder import Encoder
from .hff import HFF
from .lce import LCE
from .safee import SAFEE

PARTS = {
    part.__name__: part for part in (LCE, SAFEE, CFSA, CSA, SSA, DCSA, SAFSP, AttentivePooling)
}


class Network(nn.Module):
    """Encoder, optional HFF and decoder, from their arguments: (B, N, C) to (B, classes, N).

    The backbone's `encoding` and `pooling` are dicts with a `type` from `PARTS`.
    """

    def __init__(
        self,
        num_classes: int,
        backbone: Mapping[str, Any] | None = None,
        neck: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        arguments = dict(backbone or {})
        for role in {'encoding', 'pooling'} & arguments.keys():
            part = dict(arguments[role])
            arguments[role] = functools.partial(PARTS[part.pop('type')], **part)
        self.backbone = Encoder(**arguments)
        channels = self.backbone.out_channels
        self.neck = None if neck is None else HFF(**{**neck, 'in_channels': channels})
        self.decoder = Decoder(num_classes, self.neck.out_channels if self.neck else channels)

    def forward(self, points: Tensor) -> Tensor:
        levels = self.backbone(points)
        return self.decoder(self.neck(levels) if self.neck else levels)
