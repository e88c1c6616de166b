"""What the encoder hands to necks and heads."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from .. import ops
from ..errors import InputError
from .pyramid import nearest_rows

_KEYS = ('sa_xyz', 'sa_features', 'sa_indices', 'fp_xyz', 'fp_features', 'fp_indices', 'fa_points')


@dataclass(eq=False)
class Levels(Mapping):
    """Points and features from fine to coarse. As a mapping, it has the keys of mmdet3d's heads.

    `sa_*` are all levels, as PointNet++ gives them. `fp_*` run from the coarsest to `seed_level`.
    `fa_points` is (B, N, C): every level's features at each input point. Each access builds its
    value anew, so unused keys cost nothing and a head that edits a list harms no other head.
    """

    xyz: list[Tensor]  # (B, n, 3)
    features: list[Tensor]  # (B * n, C)
    indices: list[Tensor]  # (B, n) into the input points
    parents: list[Tensor]  # (B * n, 1) the row of the next level that each takes features from
    seed_level: int = 2

    @classmethod
    def of(cls, outputs: Mapping[str, Any]) -> 'Levels':
        """Read any backbone that gives `sa_xyz` and `sa_features`."""
        if isinstance(outputs, Levels):
            return outputs
        if not (isinstance(outputs, Mapping) and {'sa_xyz', 'sa_features'} <= outputs.keys()):
            kind = f'a {type(outputs).__name__}'
            given = ', '.join(outputs) if isinstance(outputs, Mapping) else kind
            raise InputError(
                'HFF and our heads need a backbone that gives sa_xyz and sa_features, as '
                f'CFSABackbone and PointNet2SASSG do; this one gives {given}'
            )
        xyz = list(outputs['sa_xyz'])
        features = [
            points.new_zeros(points.shape[:2].numel(), 0) if f is None else f.mT.flatten(0, 1)
            for points, f in zip(xyz, outputs['sa_features'])
        ]
        parents = [nearest_rows(coarse, fine) for fine, coarse in pairwise(xyz)]
        return cls(xyz, features, list(outputs.get('sa_indices', [])), parents)

    def batched(self, rows: Tensor) -> Tensor:
        """(B * n, C) as (B, n, C)."""
        return rows.unflatten(0, (self.xyz[0].shape[0], -1))

    def __getitem__(self, key: str) -> Any:
        if key not in _KEYS:
            raise KeyError(key)
        if key == 'fa_points':
            rows = self.features[-1]
            for features, parents in zip(self.features[-2::-1], self.parents[::-1]):
                rows = torch.cat([features, ops.neighbour_sum(rows, parents)], 1)
            return self.batched(rows)
        path, name = key.split('_')
        values = list(getattr(self, name))
        if name == 'features':  # mmcv's operators want them contiguous.
            values = [self.batched(rows).mT.contiguous() for rows in values]
        if path == 'sa':
            return values
        seed_level = min(self.seed_level, len(values) - 1)
        return list(reversed(values[seed_level:]))

    def __contains__(self, key: object) -> bool:
        return key in _KEYS

    def __iter__(self) -> Iterator[str]:
        return iter(_KEYS)

    def __len__(self) -> int:
        return len(_KEYS)
