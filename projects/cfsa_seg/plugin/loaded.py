"""Between mmdet3d's tensors of points and our clouds and crops."""

from typing import Any

import numpy as np
from mmdet3d.structures.points import CameraPoints, DepthPoints, LiDARPoints
from torch import Tensor

from ..errors import UnnamedFault
from ..fields import FieldSet
from ..io import Cloud


def cloud_of(points: Tensor, fields: FieldSet, labels: np.ndarray | None = None) -> Cloud:
    """Points that a pipeline has loaded: xyz, then a column for each of the fields' names."""
    array = points.detach().cpu().numpy()
    if array.shape[1] != 3 + len(fields.names):
        raise UnnamedFault(f'has {array.shape[1]} columns, not xyz and {list(fields.names)}')
    return Cloud(array[:, :3], dict(zip(fields.names, array[:, 3:].T)), labels)


class _WithDetails:
    """The second half of the columns are details, whose offsets must turn with the points."""

    def _on_both(self: Any, move: str, *arguments: Any, **options: Any) -> Any:
        offsets = self.tensor[:, self.points_dim // 2 :][:, :3]
        twin = type(self)(offsets.clone(), 3)
        getattr(super(_WithDetails, twin), move)(*arguments, **options)
        offsets[:] = twin.tensor
        return getattr(super(), move)(*arguments, **options)

    def rotate(self, *arguments: Any, **options: Any) -> Any:
        return self._on_both('rotate', *arguments, **options)

    def flip(self, *arguments: Any, **options: Any) -> Any:
        return self._on_both('flip', *arguments, **options)

    def scale(self, *arguments: Any, **options: Any) -> Any:
        return self._on_both('scale', *arguments, **options)


WITH_DETAILS = {
    stock: type(stock.__name__, (_WithDetails, stock), {})
    for stock in (CameraPoints, DepthPoints, LiDARPoints)
}
