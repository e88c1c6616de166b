"""The processes that work on one output folder. They meet only through its files.

Each holds a lock for as long as it works. The system frees the lock of a process that is killed, so
nobody waits for the dead.
"""

import time
import uuid
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import InputError
from ..files import remove_folder
from ..records import private_folder
from ..urls import Location, StoreError, Url

_POLL_SECONDS = 0.2
_LATENESS_SECONDS = 15  # How much later than this process another rank may start.


class Team:
    """While in its `with` block, this process is a member. The last to leave removes `scratch`."""

    def __init__(self, folder: Path) -> None:
        self.scratch = private_folder(folder) / 'scratch'
        self._members = self.scratch / 'members'
        self._door = FileLock(private_folder(folder) / 'team.lock')
        self._presence = FileLock(self._members / f'{uuid.uuid4().hex}.lock')
        # A lock's own file may be removed with its release, so these count the arrivals.
        self.badge = Path(self._presence.lock_file).with_suffix('.joined')

    def __enter__(self) -> 'Team':
        self.scratch.parent.mkdir(parents=True, exist_ok=True)
        with self._door:
            self._members.mkdir(parents=True, exist_ok=True)
            self._presence.acquire()
            self.badge.touch()
        self._joined_at = time.monotonic()
        return self

    def __exit__(self, *error: object) -> None:
        self._presence.release()
        self._tidy_if_last()

    def wait_for_others(self, size: int) -> None:
        """Return once all of `size` processes have finished their work."""
        deadline = self._joined_at + _LATENESS_SECONDS
        while len(list(self._members.glob('*.joined'))) < size and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        self._presence.release()
        while not self._tidy_if_last():
            time.sleep(_POLL_SECONDS)

    def _tidy_if_last(self) -> bool:
        with self._door:
            if any(map(_is_held, list(self._members.glob('*.lock')))):
                return False
            remove_folder(self.scratch)
            return True


class StoreTeam:
    """A store has no locks, so one process leads. It removes `scratch`, with any killed run's."""

    def __init__(self, folder: Url) -> None:
        self._folder = folder
        self.scratch = private_folder(folder) / 'scratch'
        self.badge = private_folder(folder) / f'{uuid.uuid4().hex}.joined'

    def __enter__(self) -> 'StoreTeam':
        try:  # A place where we may not write fails here, before the work.
            self.scratch.mkdir()
            self.badge.write_bytes(b'')
        except FileNotFoundError as error:
            raise InputError(f'{self._folder}: {error.strerror}') from None
        return self

    def __exit__(self, *error: object) -> None:
        remove_folder(self.scratch)
        with suppress(StoreError):
            self.badge.unlink()


def team_in(folder: Location) -> Team | StoreTeam:
    """Its `badge` is a file that shows a worker whether it sees the same folder."""
    return StoreTeam(folder) if isinstance(folder, Url) else Team(folder)


def _is_held(path: Path) -> bool:
    try:
        with FileLock(path, timeout=0):
            return False
    except Timeout:
        return True
