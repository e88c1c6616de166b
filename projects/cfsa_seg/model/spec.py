"""A model's description: its parts, grid, fields and classes."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any

import torch

from ..fields import FieldSet
from ..nn import Network
from .limits import check_description

# Arguments that follow from the fields, the classes or the part before, or serve training alone.
_SIZES = ('in_channels', 'num_classes', 'num_fields')
_TRAINING = ('loss_decode', 'label_sets', 'ignore_index')


@dataclass(frozen=True)
class ModelSpec:
    """The parts are configs, as mmdet3d has them, but without their sizes. The attributes after
    `names` are the keys of a `CFSASegmentor`'s `test_cfg`."""

    backbone: dict[str, Any]
    neck: dict[str, Any] | None
    head: dict[str, Any]
    codes: list[int]  # What is written for each class.
    names: list[str]
    grid: float
    crop_points: int
    fields: list[str]  # Those that a cloud must have; see `FieldSet`.
    derived: list[str] = field(default_factory=list)
    scaling: dict[str, list[float]] = field(default_factory=dict)
    height_bands: list[float] | None = None  # The tops of low and medium vegetation.
    airborne: bool = False  # It knows only airborne surveys, so other clouds are refused.
    # In voxels, if the network is local: it needs only so many around a core, not a full crop.
    margin: int | None = None

    def __post_init__(self) -> None:
        check_description(asdict(self))

    @classmethod
    def of_config(
        cls, model: Mapping[str, Any], codes: Sequence[int], names: Sequence[str]
    ) -> 'ModelSpec':
        settings = {key: value for key, value in model['test_cfg'].items() if key in _SETTINGS}
        return cls(*_bare_parts(model), list(codes), list(names), **settings)

    def as_config(self) -> dict[str, Any]:
        """The keys of a `CFSASegmentor`'s config that it decides."""
        head = {**self.head, 'num_classes': len(self.codes)}
        test_cfg = {key: getattr(self, key) for key in _SETTINGS}
        return dict(backbone=self.backbone, neck=self.neck, decode_head=head, test_cfg=test_cfg)

    @property
    def field_set(self) -> FieldSet:
        return FieldSet.of(vars(self))

    def build(self) -> Network:
        sizes = {'num_fields': len(self.field_set), 'num_classes': len(self.codes)}
        return Network(self.backbone, self.neck, self.head, **sizes)


_NAMES = [attribute.name for attribute in fields(ModelSpec)]
_SETTINGS = _NAMES[_NAMES.index('names') + 1 :]


def _bare_parts(model: Mapping[str, Any]) -> tuple[Any, Any, Any]:
    def bare(part: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in part.items() if key not in _SIZES + _TRAINING}

    neck = model.get('neck')
    return bare(model['backbone']), bare(neck) if neck else None, bare(model['decode_head'])


def sized_parts(model: Mapping[str, Any]) -> dict[str, Any]:
    """The backbone, neck and head of a segmentor's config, with their sizes filled in."""
    head = model['decode_head']
    sizes = {'num_fields': len(FieldSet.of(model['test_cfg'])), 'num_classes': head['num_classes']}
    with torch.device('meta'):
        parts = Network(*_bare_parts(model), **sizes).sized_parts
    return {**parts, 'decode_head': {**head, **parts['decode_head']}}
