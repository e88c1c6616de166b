"""From each released format to today's. tests/released has files that the releases wrote."""

from typing import Any

from torch import Tensor

from ..errors import InputError

FORMAT_VERSION = 2  # Of model files and of checkpoints, which hold the same description.


def check_version(version: int) -> None:
    if version > FORMAT_VERSION:
        raise InputError(f'has format {version}, which needs a newer cfsa-seg')


def current_description(description: dict[str, Any], version: int) -> dict[str, Any]:
    """Format 1 had only one backbone, neck and head, and so did not name them."""
    if version >= 2:
        return description

    def named(part: dict[str, Any], name: str) -> dict[str, Any]:
        return {'type': name} | {key: part[key] for key in part if key != 'in_channels'}

    neck = description['neck']
    return description | {
        'backbone': named(description['backbone'], 'CFSABackbone'),
        'neck': None if neck is None else named(neck, 'HFF'),
        'head': {'type': 'CFSAHead'},
    }


def current_weights(weights: dict[str, Tensor], version: int) -> dict[str, Tensor]:
    """Format-1 model files, unlike checkpoints, left the head's name out of its weights' names."""
    if version >= 2:
        return weights
    return {
        f'decode_head.{name}' if name.startswith('decoder.') else name: tensor
        for name, tensor in weights.items()
    }
