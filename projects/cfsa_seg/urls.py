"""Files in a store that fsspec reaches, with the methods of `Path` that the guard and plans use.

A URL's login and query are secret. They go to the store, and into no text that is made here.
"""

from __future__ import annotations

import errno
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar
from urllib.parse import unquote

from .errors import InputError
from .extras import MissingExtra, require

_URL = re.compile(r'\s*([a-z][a-z0-9+.-]+)://([^/?]*)([^?]*)(.*)', re.IGNORECASE | re.DOTALL)
_CHAIN = re.compile(r'\s*[a-z]\w+(://.*)?::\w+://', re.IGNORECASE)
_HOST = re.compile(r'([^:\[\]]*|\[[^\]]*\])(:\d+)?')
# An input must be known under either name, or an output could replace it.
_ALIASES = {'s3a': 's3', 'gcs': 'gs', 'az': 'abfs', 'ssh': 'sftp', 'local': 'file'}
_AZURE = ('abfs', 'abfss')  # These write the container where others write the login.
_BUCKETS = ('s3', 'gs', *_AZURE)  # They have no folders: asking for one would make a bucket.
_WEB = ('http', 'https')
_REQUESTS_AT_ONCE = 16
_REQUESTS_QUEUED = 1024


class StoreError(InputError):
    """A store refused, or gave no answer. That says nothing of whether a file is there."""


@dataclass(frozen=True, order=True, repr=False)
class Url:
    scheme: str
    host: str  # Or bucket.
    key: PurePosixPath  # From '/'.
    query: str = ''  # With its '?'.
    login: str = field(default='', compare=False)
    listed_type: str | None = field(default=None, compare=False)  # Saves a request for each file.

    def __repr__(self) -> str:
        return f'{self.scheme}://{self.host}{self.key}'

    @property
    def name(self) -> str:
        return self.key.name

    @property
    def stem(self) -> str:
        return self.key.stem

    @property
    def suffix(self) -> str:
        return self.key.suffix

    @property
    def parts(self) -> tuple[str, ...]:
        return self.key.parts

    @property
    def parent(self) -> Url:
        return self._at(self.key.parent)

    @property
    def parents(self) -> list[Url]:
        return list(map(self._at, self.key.parents))

    def __truediv__(self, other: str | PurePosixPath | Path) -> Url:
        return self._at(self.key / other)

    def with_name(self, name: str) -> Url:
        return self._at(self.key.with_name(name))

    def with_suffix(self, suffix: str) -> Url:
        return self._at(self.key.with_suffix(suffix))

    def resolve(self) -> Url:
        return self

    absolute = resolve

    def exists(self) -> bool:
        return self._type() is not None

    def is_dir(self) -> bool:
        return self._type() == 'directory'

    def is_file(self) -> bool:
        return self._type() == 'file'

    def stamp(self) -> str | None:
        """What changes with the file's contents, in a store that keeps such a tag."""
        info = self._info()
        tag = info.get('ETag') or info.get('etag')
        return f'{tag} {info["size"]}' if tag else None

    def iterdir(self) -> Iterator[Url]:
        with self._store() as (store, path):
            entries = store.ls(path, detail=True)
        for entry in entries:
            if entry['name'].strip('/') != path.strip('/'):
                name = posixpath.basename(entry['name'].rstrip('/'))
                yield replace(self / name, listed_type=entry['type'])
            elif self.scheme == 's3' and entry['type'] == 'directory':  # Not a folder's marker.
                raise InputError(f'{self}: has files with // in their names; rename them')

    def read_bytes(self) -> bytes:
        with self._store() as (store, path):
            return store.cat_file(path)

    def write_bytes(self, data: bytes) -> None:
        with self._store() as (store, path):
            store.pipe_file(path, data)

    def download(self, copy: Path) -> None:
        with self._store() as (store, path):
            store.get_file(path, str(copy))

    def upload(self, draft: Path) -> None:
        with self._store() as (store, path):
            store.put_file(str(draft), path)

    def mkdir(self, parents: bool = True, exist_ok: bool = True) -> None:
        if self.scheme not in _BUCKETS:
            with self._store() as (store, path):
                store.makedirs(path, exist_ok=exist_ok)

    def unlink(self, missing_ok: bool = True) -> None:
        with suppress(FileNotFoundError), self._store() as (store, path):
            store.rm_file(path)

    def _at(self, key: PurePosixPath) -> Url:
        return replace(self, key=_normal(str(key)), listed_type=None)

    def _type(self) -> str | None:
        # Not fsspec's `exists`, which in most stores takes any failure for a missing file.
        try:
            return self.listed_type or self._info()['type']
        except FileNotFoundError:
            return None

    def _info(self) -> dict[str, Any]:
        with self._store() as (store, path):
            return store.info(path)

    @contextmanager
    def _store(self) -> Iterator[tuple[Any, str]]:
        """Yield fsspec's file system and path. Its errors quote URLs whole, so none gets out."""
        from fsspec.core import url_to_fs

        user, _, password = map(unquote, self.login.partition(':'))
        url, options = str(self), {}
        if self.scheme in _WEB:
            url = url.replace('://', f'://{self.login}@' if self.login else '://', 1) + self.query
        elif self.login:
            names = ('key', 'secret') if self.scheme == 's3' else ('username', 'password')
            options = {name: value for name, value in zip(names, (user, password)) if value}
        try:
            store, path = url_to_fs(url, **options)
            store.invalidate_cache()  # Others write there too.
            yield store, path
        except Exception as error:  # Each store's library has its own kinds.
            # fsspec calls any failure on the web a missing file, and keeps the truth as the cause.
            cause = error.__cause__ if self.scheme in _WEB and error.__cause__ else error
            if isinstance(cause, FileNotFoundError) or getattr(cause, 'status', None) == 404:
                raise FileNotFoundError(errno.ENOENT, 'no such file or bucket', str(self)) from None
            text = without_secrets(str(cause) or type(cause).__name__)
            for secret in filter(None, (self.login, password)):
                text = text.replace(secret, '***')
            raise StoreError(f'{self}: {text}') from None


Location = Path | Url
Given = str | os.PathLike | Url
Where = TypeVar('Where', Path, Location)  # Code that is given only paths gets only paths back.
_Item = TypeVar('_Item')
_Answer = TypeVar('_Answer')


def locate(given: Given) -> Location:
    """What a user typed, as a path or a URL. No refusal repeats a URL that it could not parse."""
    if isinstance(given, Url):
        return given
    if not isinstance(given, str):
        refuse_url_as_path(path := Path(given))
        return path
    if _CHAIN.match(given):
        raise InputError('URLs that are chained with :: are not supported')
    if not (match := _URL.fullmatch(given)):
        return Path(given)
    scheme, authority, key, query = match.groups()
    scheme = _ALIASES.get(scheme.lower(), scheme.lower())
    if scheme == 'file':
        from urllib.request import url2pathname  # It is slow to import.

        return Path(url2pathname(re.sub('^localhost/', '/', given.partition('://')[2])))
    login, _, host = authority.rpartition('@')
    if not _HOST.fullmatch(host) or (':' in authority and '@' in key + query):
        raise InputError(
            f'cannot tell the login from the host in a URL of {scheme}://; in a login, write '
            '/ as %2F, ? as %3F and @ as %40'
        )
    if scheme in _AZURE and ':' not in login:
        login, host = '', authority
    url = Url(scheme, host, _normal(key), query, login)
    if query and scheme not in _WEB:
        raise InputError(f"{url}: only http and https take a '?'; see fsspec's configuration")
    _require_package(url)
    return url


def locate_output(given: Given) -> Location:
    if isinstance(output := locate(given), Url) and output.scheme in _WEB:
        raise InputError(f'{output}: {output.scheme} can only be read from')
    return output


def locate_all(given: Given | Iterable[Given]) -> list[Location]:
    locations = list(map(locate, [given] if isinstance(given, Given) else given))
    if not locations:
        raise InputError('no input files were given')
    return locations


def refuse_url_as_path(path: Path) -> None:
    """`Path` makes a folder 's3:' of a URL, and would then show its secrets in every message."""
    if path.parts[1:] and re.fullmatch(r'[A-Za-z][A-Za-z0-9+.-]+:', path.parts[0]):
        raise InputError(
            f'{path.parts[0]}//...: only the inputs and output of predict and lines may be URLs, '
            'and in Python they must be strings'
        )


def without_secrets(text: str) -> str:
    """Any text, less the login and the query of each URL in it."""
    text = re.sub(r'(?<=\w\w:)(//?)\S*@', r'\1', text)
    return re.sub(r'(?<=\w\w:)(/[^\s?]*)\?[^\s\'"]*', r'\1', text)


def ask_each(
    question: Callable[[_Item], _Answer], items: Iterable[_Item], is_remote: bool
) -> Iterator[_Answer]:
    """`map`, with several requests under way if they go to a store."""
    if not is_remote:
        yield from map(question, items)
        return
    items = iter(items)
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        while batch := list(islice(items, _REQUESTS_QUEUED)):
            yield from pool.map(question, batch)


def _normal(key: str) -> PurePosixPath:
    return PurePosixPath(posixpath.normpath('/' + key.lstrip('/')))


def _require_package(url: Url) -> None:
    require('fsspec', *(['s3fs'] if url.scheme == 's3' else []), extra='s3')
    import fsspec

    try:
        fsspec.get_filesystem_class(url.scheme)
    except ImportError as error:
        raise MissingExtra(f'{url}: {error}') from None
    except ValueError:
        raise InputError(f'{url}: fsspec knows no {url.scheme}://') from None
