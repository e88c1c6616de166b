"""The model file: safetensors weights, with all else as JSON in its header."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from ..errors import InputError
from ..files import atomic_path
from ..nn import Network
from .limits import check_description

FORMAT_VERSION = 1
_KEY = 'cfsa_seg'


@dataclass(frozen=True)
class ModelSpec:
    backbone: dict[str, Any]  # Arguments of `Network`.
    neck: dict[str, Any] | None
    fields: list[str]
    grid: float
    crop_points: int
    codes: list[int]  # What is written for each class.
    names: list[str]
    height_bands: list[float] | None = None  # The tops of low and medium vegetation.
    airborne: bool = False  # It knows only airborne surveys, so other clouds are refused.

    def __post_init__(self) -> None:
        check_description(asdict(self))
        if len(self.codes) != len(self.names) or self.backbone['in_channels'] != 3 + len(
            self.fields
        ):
            raise ValueError('its classes or fields do not fit the network')
        if self.height_bands and (len(self.height_bands) != 2 or not {2, 5} <= {*self.codes}):
            raise ValueError('height bands need two limits, and the classes 2 and 5')

    def build(self) -> Network:
        return Network(len(self.codes), self.backbone, self.neck)


def save_model(path: Path, spec: ModelSpec, weights: dict[str, Tensor]) -> None:
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise InputError(f'{path}: not written, because some weights are not finite')
    header = {_KEY: json.dumps({'format': FORMAT_VERSION, **asdict(spec)})}
    tensors = {name: tensor.contiguous() for name, tensor in weights.items()}
    with atomic_path(path) as draft:
        draft.write_bytes(safetensors.torch.save(tensors, header))


def load_model(path: Path) -> tuple[ModelSpec, Network]:
    """Nothing in the file is executed, and it cannot ask for more memory than its weights take."""
    if not path.is_file():
        raise InputError(f'{path}: no such model file')
    try:
        with safetensors.safe_open(path, 'pt') as file:
            description = json.loads((file.metadata() or {})[_KEY])
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        version = int(description.pop('format'))
    except (
        safetensors.SafetensorError,
        KeyError,
        ValueError,
        TypeError,
        AttributeError,
        OverflowError,
    ):
        raise InputError(
            f'{path}: not a whole cfsa-seg model file; `cfsa-seg export` makes one of a checkpoint'
        ) from None
    if version > FORMAT_VERSION:
        raise InputError(f'{path}: has format {version}, which needs a newer cfsa-seg')
    try:
        spec = ModelSpec(**description)
        with torch.device('meta'):
            network = spec.build()
        network.load_state_dict(weights, assign=True)
    except InputError as error:
        raise InputError(f'{path}: {error}') from None
    except (
        LookupError,
        ValueError,
        TypeError,
        RuntimeError,
        ArithmeticError,
        AttributeError,
    ) as error:
        cause = ' '.join(str(error).split())[:200]
        raise InputError(f'{path}: its weights and description do not agree: {cause}') from None
    return spec, network.float().eval()
