"""Cross-fusion self-attention pooling (paper 1, eq. 2-5), and the uncrossed forms of its table 5.

The paper sums each stream over the K neighbours after attention. That sum commutes with the linear
maps, so no C x C matrix is applied to each neighbour. Below, X is a stream's K x C rows, S their
sum, and Q = X Wq, K = X Wk, V = X Wv.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .. import ops
from .lce import FoldedEncoding, Geometry, dense
from .mlp import MLP
from .registry import register

READINGS = ('channel', 'neighbour', 'matrix')


class Stream(nn.Module):
    """Eq. 2: the three linear maps of one stream."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(channels, channels, False) for _ in range(3))

    def attention(self, rows: Tensor, reading: str) -> Tensor:
        """Eq. 4 on (N, K, C) rows, in the readings that need them all."""
        if reading == 'neighbour':  # The rows of QKᵀ added up.
            probe = self.query(rows.sum(1)) @ self.key.weight
            return (rows @ probe[..., None]).softmax(1)  # (N, K, 1)
        products = self.query(rows).mT @ self.key(rows)
        return (products + products[:, :1]).softmax(-1)  # (N, C, C)

    def attend(self, rows: Tensor, attention: Tensor, reading: str) -> Tensor:
        """Eq. 3, summed over the neighbours."""
        sums = rows.sum(1)
        if reading == 'neighbour':
            return self.value((attention.mT @ rows)[:, 0]) + sums
        return (self.value(sums)[:, None] @ attention)[:, 0] + sums

    def gate(self, sums: Tensor, logits: Tensor) -> Tensor:
        """The same in the `channel` reading, which needs only the rows' sums."""
        return ops.gate(ops.linear(sums, self.value.weight), logits, sums)


class StreamPair(nn.Module):
    """Both streams after attention, summed over the neighbours and concatenated: (N, 2C)."""

    def __init__(self, channels: int, reading: str, crossed: bool) -> None:
        super().__init__()
        if reading not in READINGS:
            raise ValueError(f'reading must be one of {READINGS}, not {reading!r}')
        self.reading, self.crossed = reading, crossed
        self.position, self.feature = Stream(channels), Stream(channels)

    def forward(self, geometry: Geometry, features: Tensor, neighbours: Tensor) -> Tensor:
        if self.reading == 'channel':
            return self._over_channels(geometry, features, neighbours)
        streams = (self.position, self.feature)
        rows = (dense(geometry), F.embedding(neighbours, features))
        attentions = [stream.attention(x, self.reading) for stream, x in zip(streams, rows)]
        inputs = zip(streams, rows, self._exchanged(attentions))
        return torch.cat([stream.attend(x, a, self.reading) for stream, x, a in inputs], 1)

    def _over_channels(self, geometry: Geometry, features: Tensor, neighbours: Tensor) -> Tensor:
        # The rows of QᵀK add up to (Σ_j (x_j·u) x_j) Wk, with u = Wq·1.
        streams = (self.position, self.feature)
        u_position, u_feature = (stream.query.weight.sum(0) for stream in streams)
        if isinstance(geometry, FoldedEncoding):
            position = ops.encoded_moments(*geometry, u_position)
        else:
            position = ops.moments(geometry, u_position)
        sums, weighted = zip(position, ops.gathered_moments(features, neighbours, u_feature))
        with ops.full_precision(features.device):  # The logits grow with K and C.
            logits = [
                ops.linear(x.to(stream.key.weight.dtype), stream.key.weight)
                for stream, x in zip(streams, weighted)
            ]
        inputs = zip(streams, sums, self._exchanged(logits))
        return torch.cat([stream.gate(s, a) for stream, s, a in inputs], 1)

    def _exchanged(self, pair: Sequence[Tensor]) -> Sequence[Tensor]:
        return pair[::-1] if self.crossed else pair


@register
class CFSA(nn.Module):
    """Each stream's values weighted by the other stream's attention, then eq. 5.

    Like every pooling part, it maps the (N, K, C) geometry, (N, C) features and (N, K) neighbour
    rows to (N, out_channels).

    Args:
        reading: What the "sum" of eq. 4 adds up. 'channel': the rows of QᵀK, with a softmax over
            channels. 'neighbour': the rows of QKᵀ, with a softmax over neighbours. 'matrix': the
            first row of QᵀK to each row, which is costly.
        crossed: False gives each stream its own attention.
    """

    def __init__(
        self, channels: int, out_channels: int, reading: str = 'channel', crossed: bool = True
    ) -> None:
        super().__init__()
        self.streams = StreamPair(channels, reading, crossed)
        self.mlp = MLP(2 * channels, out_channels)

    def forward(self, geometry: Geometry, features: Tensor, neighbours: Tensor) -> Tensor:
        return self.mlp(self.streams(geometry, features, neighbours))


@register
class CSA(CFSA):
    """Channel self-attention."""

    def __init__(self, channels: int, out_channels: int) -> None:
        super().__init__(channels, out_channels, 'channel', crossed=False)


@register
class SSA(CFSA):
    """Spatial self-attention."""

    def __init__(self, channels: int, out_channels: int) -> None:
        super().__init__(channels, out_channels, 'neighbour', crossed=False)


@register
class DCSA(CSA):
    """Channel and spatial self-attention in parallel, added."""

    def __init__(self, channels: int, out_channels: int) -> None:
        super().__init__(channels, out_channels)
        self.spatial = StreamPair(channels, 'neighbour', crossed=False)

    def forward(self, geometry: Geometry, features: Tensor, neighbours: Tensor) -> Tensor:
        inputs = (geometry, features, neighbours)
        return self.mlp(self.streams(*inputs) + self.spatial(*inputs))
