"""The model file: safetensors weights, with the description as JSON in its header."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from ..errors import InputError
from ..files import atomic_path
from ..nn import Network
from ..nn.registry import UnknownPart
from .migrations import FORMAT_VERSION, check_version, current_description, current_weights
from .spec import ModelSpec

KEY = 'cfsa_seg'  # In a model file's header, and in a checkpoint's `meta`.
# What a description of the wrong shape can raise, in our code or in torch's.
_MISFITS = (LookupError, ValueError, TypeError, RuntimeError, ArithmeticError, AttributeError)


def are_finite(weights: dict[str, Tensor]) -> bool:
    return all(tensor.isfinite().all() for tensor in weights.values())


def save_model(path: Path, spec: ModelSpec, weights: dict[str, Tensor]) -> None:
    if not are_finite(weights):
        raise InputError(f'{path}: not written, because some weights are not finite')
    header = {KEY: json.dumps({'format': FORMAT_VERSION, **asdict(spec)})}
    tensors = {name: tensor.contiguous() for name, tensor in weights.items()}
    with atomic_path(path) as draft:
        draft.write_bytes(safetensors.torch.save(tensors, header))


def load_model(path: Path) -> tuple[ModelSpec, Network]:
    """Nothing in the file is executed, and it cannot ask for more memory than its weights take."""
    if not path.is_file():
        raise InputError(f'{path}: no such model file')
    try:
        with safetensors.safe_open(path, 'pt') as file:
            description = json.loads((file.metadata() or {})[KEY])
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        version = int(description.pop('format'))
    except (safetensors.SafetensorError, *_MISFITS):
        raise InputError(
            f'{path}: not a whole cfsa-seg model file; `cfsa-seg export` makes one of a checkpoint'
        ) from None
    with describing(path):
        check_version(version)
        spec = ModelSpec(**current_description(description, version))
        return spec, network_of(spec, current_weights(weights, version))


def network_of(spec: ModelSpec, weights: dict[str, Tensor]) -> Network:
    if not are_finite(weights):
        raise InputError('some of its weights are not finite')
    with torch.device('meta'):
        network = spec.build()
    network.load_state_dict(weights, assign=True)
    return network.float().eval()


@contextmanager
def describing(path: Path) -> Iterator[None]:
    """Turn whatever is wrong with a stored description into one line that names its file."""
    try:
        yield
    except InputError as error:
        raise InputError(f'{path}: {error}') from None
    except UnknownPart as error:
        raise InputError(
            f'{path}: {error}; import the module that defines it, as with --import'
        ) from None
    except _MISFITS as error:
        cause = ' '.join(str(error).split())[:200]
        raise InputError(f'{path}: its weights and description do not agree: {cause}') from None
