"""The error that users can mend themselves."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A fault in a file or an option. The message is one line that names it and the cause."""


class UnnamedFault(InputError):
    """A fault found by code that does not know where its points came from."""


@contextmanager
def faults_of(source: object) -> Iterator[None]:
    """Put the name of the points' source before the faults that lack one."""
    try:
        yield
    except UnnamedFault as error:
        raise InputError(f'{source}: {error}') from None
