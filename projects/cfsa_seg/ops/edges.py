"""An edge-max step with a fixed norm, for prediction. The kernel gives no gradient."""

from torch import Tensor

from .dispatch import fused
from .pooling import neighbour_max


@fused
def add_edges(
    rows: Tensor, projected: Tensor, neighbours: Tensor, scale: Tensor, shift: Tensor
) -> Tensor:
    """x_i + (max_j p_j - p_i) ⊙ scale + shift."""
    return rows + (neighbour_max(projected, neighbours) - projected) * scale + shift
