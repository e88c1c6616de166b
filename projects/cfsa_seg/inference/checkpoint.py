"""Reading training checkpoints as plain data, and making model files of them."""

import pickle
import warnings
from pathlib import Path

import torch
from torch.torch_version import TorchVersion

from ..errors import InputError
from .model_file import ModelSpec, load_model, save_model

FORMAT_VERSION = 1
META_KEY = 'cfsa_seg'
_HEAD = 'decode_head.'  # What mmdet3d's segmentors put before `Network`'s `decoder`.
_FIRST_SAFE_TORCH = '2.10'  # Before it, `weights_only` has CVE-2025-32434 or CVE-2026-24747.


def read_checkpoint(path: Path) -> dict:
    """A checkpoint, or a model file as a checkpoint of weights alone."""
    if path.suffix == '.safetensors':
        weights = load_model(path)[1].state_dict()
        named = {
            _HEAD * name.startswith('decoder.') + name: tensor for name, tensor in weights.items()
        }
        return {'state_dict': named, 'meta': {}}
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
    if checkpoint.setdefault('meta', {}).get(META_KEY, {}).get('format', 0) > FORMAT_VERSION:
        raise InputError(f'{path}: needs a newer cfsa-seg')
    return checkpoint


def export(checkpoint_path: Path, model_path: Path) -> None:
    checkpoint = read_checkpoint(checkpoint_path)
    description = checkpoint['meta'].get(META_KEY, {}).get('model')
    if description is None:
        raise InputError(
            f'{checkpoint_path}: only a checkpoint of a CFSASegmentor whose backbone, neck and '
            'main head are ours converts; use others with tools/test.py'
        )
    weights = {
        name.removeprefix(_HEAD): tensor
        for name, tensor in checkpoint['state_dict'].items()
        if name.startswith(('backbone.', 'neck.', f'{_HEAD}decoder.'))
    }
    try:
        spec = ModelSpec(**description)
    except (LookupError, ValueError, TypeError, AttributeError) as error:
        raise InputError(f'{checkpoint_path}: describes no usable model: {error}') from None
    save_model(model_path, spec, weights)
