"""The packages that only the extras install."""

import importlib.util

from .errors import InputError


class MissingExtra(InputError, ImportError):
    pass


def require(*modules: str) -> None:
    if missing := [name for name in modules if importlib.util.find_spec(name) is None]:
        raise MissingExtra(
            f'{" and ".join(missing)} not found: install cfsa-seg with the extra for your machine, '
            "[cpu], [cu120] or [cu126], as in: pip install '.[cpu]'"
        )
