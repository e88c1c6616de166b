"""What must be in place before mmdet3d is imported."""

import importlib.machinery
import importlib.util
import sys
import types
from collections.abc import Callable
from typing import NoReturn

from ..extras import MissingExtra, require_openmmlab


class _MissingOperators(types.ModuleType):
    """mmdet3d imports mmcv's compiled operators whether or not a model uses them."""

    def __getattr__(self, name: str) -> Callable:
        if name.startswith('__'):
            raise AttributeError(name)

        def missing(*args: object, **kwargs: object) -> NoReturn:
            raise NotImplementedError(f'{name} needs the compiled mmcv, not mmcv-lite')

        return missing


def make_importable() -> None:
    require_openmmlab()
    try:
        importlib.import_module('cv2')
    except ImportError as error:  # mmdet3d's requirements put two OpenCV wheels in one folder.
        raise MissingExtra(
            f'OpenCV does not load ({error}); run: '
            "pip install --force-reinstall --no-deps 'opencv-python-headless<4.12'"
        ) from None
    if importlib.util.find_spec('mmcv._ext') is None:
        placeholder = _MissingOperators('mmcv._ext')
        placeholder.__spec__ = importlib.machinery.ModuleSpec('mmcv._ext', None)
        sys.modules['mmcv._ext'] = placeholder


def has_compiled_operators() -> bool:
    return not isinstance(importlib.import_module('mmcv._ext'), _MissingOperators)
