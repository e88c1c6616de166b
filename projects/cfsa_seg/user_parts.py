"""Modules in which users register parts of their own."""

import importlib
import os
import sys
from collections.abc import Sequence

from .errors import InputError


def import_parts(modules: Sequence[str]) -> None:
    """Import each from the Python path or the current folder, as `custom_imports` does."""
    if not modules:
        return
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    for name in modules:
        try:
            importlib.import_module(name.removesuffix('.py'))
        except (ImportError, TypeError) as error:
            raise InputError(f'cannot import {name}: {error}') from None
    # The parts may be in mmdet3d's registry, which the plugin links to ours.
    if 'mmdet3d' in sys.modules:
        importlib.import_module(f'{__package__}.plugin')
