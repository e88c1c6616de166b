"""The one description of a model, and its stored forms: model files and checkpoints."""

from .checkpoint import export, read_checkpoint
from .file import load_model, save_model
from .spec import ModelSpec

__all__ = ['ModelSpec', 'export', 'load_model', 'read_checkpoint', 'save_model']
