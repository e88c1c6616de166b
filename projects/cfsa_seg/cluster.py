"""Calling a function on many items: in this process, or on the workers of a Dask cluster."""

from __future__ import annotations

import functools
import hashlib
import logging
import pickle
import sys
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from . import __version__
from .errors import InputError
from .extras import require
from .files import atomic_path
from .urls import Location, without_secrets

if TYPE_CHECKING:
    from distributed import Client, Future

_Item = TypeVar('_Item')
_Result = TypeVar('_Result')

_BATCH = 100  # Tasks sent at once.
_BACKLOG = 1000  # Tasks beyond those that run: enough for an adaptive cluster to grow on.


class Workers:
    """This process alone."""

    are_elsewhere = False

    def map(
        self, function: Callable[[_Item], _Result], items: Iterable[_Item]
    ) -> Iterator[tuple[_Item, _Result | InputError]]:
        """Yield each item with its result, or with its fault: a bad one fails alone."""
        for item in items:
            yield item, _result_or_fault(function, item)

    def carried(self, path: Path) -> Any:
        """A local file, for `function` to hold. Where that is called, it is a path to the same."""
        return path


class Cluster(Workers):
    """Results come in any order, and an item's `str` names it in faults that are not its own.

    Dask gets the tasks a few at a time, as opaque bytes with no links between them. So its graph
    does not grow with the survey, its scheduler imports nothing heavy, and its logs show no URL.
    """

    are_elsewhere = True

    def __init__(self, client: Client, badge: Location) -> None:
        """A worker that does not see the file `badge` would write its results to another place."""
        self._client, self._badge = client, badge
        if not client.nthreads():
            print('cfsa-seg: waiting for the cluster to get workers', file=sys.stderr)

    def carried(self, path: Path) -> Any:
        return _Carried(path.name, path.read_bytes())

    def map(
        self, function: Callable[[_Item], _Result], items: Iterable[_Item]
    ) -> Iterator[tuple[_Item, _Result | InputError]]:
        from distributed import KilledWorker

        # Unlike scattered data, a task's result outlives the worker that holds it.
        parcel = pickle.dumps((self._badge, pickle.dumps(function)))
        with warnings.catch_warnings():
            warnings.filterwarnings('ignore', 'Sending large graph')
            sent = self._client.submit(bytes, parcel, key=f'cfsa-seg-send-{uuid.uuid4().hex}')
        suspects = []
        for item, result in self._results(sent, iter(items)):
            if isinstance(result, KilledWorker):
                suspects.append(item)
            else:
                yield item, result
        # Dask blames a worker's death on all the tasks that it held, so each gets a try alone.
        for suspect in suspects:
            for item, result in self._results(sent, iter([suspect])):
                if isinstance(result, KilledWorker):
                    result = InputError(f'{item}: every worker died on it; they may lack memory')
                yield item, result

    def _results(self, function: Future, items: Iterator[_Item]) -> Iterator[tuple[_Item, Any]]:
        from distributed import KilledWorker, as_completed

        pending: dict[Future, _Item] = {}
        finished = as_completed(loop=self._client.loop, with_results=True, raise_errors=False)
        room = _BACKLOG
        try:
            while True:
                while len(pending) + _BATCH <= room and (batch := list(islice(items, _BATCH))):
                    futures = self._submit(function, batch)
                    pending.update(zip(futures, batch))
                    finished.update(futures)
                    room = _BACKLOG + sum(self._client.nthreads().values())
                if not pending:
                    return
                future, result = next(finished)
                if isinstance(result, CancelledError):
                    raise InputError('the cluster was lost; a rerun does what is left')
                if future.status == 'error':
                    _, result, _ = result
                    if not isinstance(result, KilledWorker):
                        raise InputError(f'a worker of the cluster is unfit: {result}')
                yield pending.pop(future), result
        finally:
            for future in pending:
                future.release()

    def _submit(self, function: Future, batch: list) -> list[Future]:
        keys = [f'cfsa-seg-tile-{uuid.uuid4().hex}' for _ in batch]
        items = list(map(pickle.dumps, batch))
        return self._client.map(_work, items, key=keys, parcel=function, version=__version__)


def workers_of(client: Client | None, badge: Location) -> Workers:
    return Workers() if client is None else Cluster(client, badge)


@contextmanager
def connected(scheduler: str | Client | None) -> Iterator[Client | None]:
    """Yield a client for an address. One that the user made stays open."""
    if scheduler is None:
        yield None
        return
    require('distributed', extra='dask')
    from distributed import Client

    if isinstance(scheduler, Client):
        yield scheduler
        return
    if not (isinstance(scheduler, str) and (address := scheduler.strip())):
        raise InputError('the scheduler must be a Dask client, or an address like tcp://host:8786')
    if '@' in address or '?' in address:  # Dask has no use for a login, and would log it.
        raise InputError("a scheduler's address takes no login; see Dask's configuration of TLS")
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f'cannot reach a Dask scheduler at {address}: {error}') from None
    with client:
        yield client


def _result_or_fault(function: Callable[[_Item], _Result], item: _Item) -> _Result | InputError:
    try:
        return function(item)
    except InputError as fault:
        return InputError(str(fault))  # Without the traceback, which holds the item's arrays.


def _work(pickled_item: bytes, parcel: bytes, version: str) -> Any:
    """A task. It raises only if this worker is unfit for any, which ends the run."""
    if version != __version__:
        raise InputError(f'it has cfsa-seg {__version__}, not {version}')
    function, item = _opened(parcel), pickle.loads(pickled_item)
    try:
        return _result_or_fault(function, item)
    except Exception as error:
        logging.getLogger(__name__).exception('%s failed', item)
        return InputError(without_secrets(f'{item}: failed on a worker: {error!r}'))


@functools.lru_cache(maxsize=2)
def _opened(parcel: bytes) -> Callable:
    badge, function = pickle.loads(parcel)
    if not badge.exists():
        raise InputError(
            f'it does not see {badge.parent}; the output must be on a shared disk, or a URL'
        )
    return pickle.loads(function)


@dataclass(frozen=True)
class _Carried:
    name: str
    contents: bytes

    def __reduce__(self) -> tuple:
        return _unpacked, (self.name, self.contents)


def _unpacked(name: str, contents: bytes) -> Path:
    from distributed import get_worker

    # Dask removes that folder when the worker ends.
    path = Path(get_worker().local_directory, hashlib.sha256(contents).hexdigest(), name)
    if not path.exists():
        with atomic_path(path) as draft:
            draft.write_bytes(contents)
    return path
