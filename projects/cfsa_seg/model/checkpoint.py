"""Reading training checkpoints as plain data, and making model files of them."""

import pickle
import warnings
from pathlib import Path

import torch
from torch.torch_version import TorchVersion

from ..errors import InputError
from ..nn import Network
from .file import KEY, describing, load_model, network_of, save_model
from .migrations import check_version, current_description
from .spec import ModelSpec

_FIRST_SAFE_TORCH = '2.10'  # Before it, `weights_only` has CVE-2025-32434 or CVE-2026-24747.


def read_checkpoint(path: Path) -> dict:
    """A checkpoint, or a model file as a checkpoint of weights alone."""
    if path.suffix == '.safetensors':
        return {'state_dict': load_model(path)[1].state_dict(), 'meta': {}}
    if not path.is_file():
        raise InputError(f'{path}: no such checkpoint')
    if TorchVersion(torch.__version__) < _FIRST_SAFE_TORCH:
        warnings.warn(
            f'{path}: before torch {_FIRST_SAFE_TORCH}, a crafted checkpoint can run code as it '
            'is opened, so open only those that you trust. Model files are safe on any torch',
            stacklevel=2,
        )
    try:
        checkpoint = torch.load(path, map_location='cpu', weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError, ValueError):
        raise InputError(
            f'{path}: not a whole checkpoint of plain data, so it was not opened'
        ) from None
    if not isinstance(checkpoint, dict):
        raise InputError(f'{path}: holds no weights')
    if 'state_dict' not in checkpoint:
        checkpoint = {'state_dict': checkpoint}
    with describing(path):
        check_version(checkpoint.setdefault('meta', {}).get(KEY, {}).get('format', 0))
    return checkpoint


def export(checkpoint_path: Path, model_path: Path) -> None:
    save_model(model_path, *_model_in(checkpoint_path))


def load_network(path: Path) -> tuple[ModelSpec, Network]:
    """That of a checkpoint or a model file, ready to predict."""
    if path.suffix.lower() == '.safetensors':
        return load_model(path)
    spec, weights = _model_in(path)
    with describing(path):
        return spec, network_of(spec, weights)


def _model_in(checkpoint_path: Path) -> tuple[ModelSpec, dict[str, torch.Tensor]]:
    checkpoint = read_checkpoint(checkpoint_path)
    with describing(checkpoint_path):
        ours = checkpoint['meta'].get(KEY, {})
        if ours.get('model') is None:
            raise InputError(
                'only a checkpoint of a CFSASegmentor with no stock backbone, neck or main head '
                'converts; use others with tools/test.py'
            )
        spec = ModelSpec(**current_description(ours['model'], ours['format']))
    weights = {
        name: tensor
        for name, tensor in checkpoint['state_dict'].items()
        if name.startswith(('backbone.', 'neck.', 'decode_head.'))
        and not name.startswith('decode_head.losses.')
    }
    return spec, weights
