"""The packages that only the extras install."""

import importlib.util

from .errors import InputError


class MissingExtra(InputError, ImportError):
    pass


def require(*modules: str, extra: str, hint: str = '') -> None:
    """Refuse to go on without these top-level modules, and name the extra that has them."""
    if missing := [name for name in modules if importlib.util.find_spec(name) is None]:
        raise MissingExtra(
            f'{", ".join(missing)} not found: install cfsa-seg with the extra [{extra}], '
            f"as in: pip install '.[{extra}]'{hint}"
        )


def require_openmmlab() -> None:
    """Training and the mmdet3d plugin need it. Prediction does not."""
    stack = ('mmengine', 'mmdet', 'mmdet3d')
    if importlib.util.find_spec('mmcv') is None:
        require('mmcv', *stack, extra='cpu', hint='; for a GPU, [cu120] or [cu126]')
    require(*stack, extra='openmmlab')  # The other extras would install over the user's mmcv.
