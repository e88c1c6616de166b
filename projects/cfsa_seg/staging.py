"""Local copies of remote files, for code that seeks in them or maps them."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from .errors import InputError
from .files import scratch_folder
from .urls import Location, Url


class Staging:
    """A file is fetched once, and kept until the `with` block ends. Errors name its URL."""

    def __init__(self) -> None:
        self._copies: dict[Url, Path] = {}
        self._folders = ExitStack()

    def __enter__(self) -> 'Staging':
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._folders.close()
        if isinstance(error, InputError):
            for url, copy in self._copies.items():
                error.args = (str(error).replace(str(copy), str(url)),)

    def local(self, file: Location, beside: Path | None = None) -> Path:
        """A local file as it is, or a copy of the same name, which may be `beside` another copy."""
        if isinstance(file, Path):
            return file
        if file not in self._copies or (beside and self._copies[file].parent != beside.parent):
            folder = beside.parent if beside else self._new_folder()
            try:
                file.download(folder / file.name)
            except FileNotFoundError as error:
                raise InputError(f'{file}: {error.strerror}') from None
            self._copies[file] = folder / file.name
        return self._copies[file]

    def _new_folder(self) -> Path:
        return self._folders.enter_context(scratch_folder(Path(tempfile.gettempdir())))
