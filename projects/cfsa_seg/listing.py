"""The clouds that a user means by some files and folders, which our own results are not among."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Generic

from .errors import InputError
from .io import search_clouds
from .records import matching_record, private_folder, read_records
from .urls import Location, Url, Where, ask_each, refuse_url_as_path

_NAMES_SHOWN = 3


@dataclass(frozen=True)
class Listing(Generic[Where]):
    clouds: list[Where]
    own_results: list[Where]  # Found in the folders, and left out.
    passed_over: list[Where]  # Found in the folders, and of no type that we read.


def list_clouds(paths: Iterable[Where]) -> Listing[Where]:
    """The files given, and the clouds under the folders given, each once.

    What we wrote is left out of a folder of inputs. A folder of our results gives those results.
    """
    clouds, left_out, unread = [], [], []
    for path in paths:
        if not isinstance(path, Url):
            refuse_url_as_path(path)
        search = search_clouds([path])
        found, passed_over = search.clouds, search.passed_over
        if not found:
            contents = f'passed over {some_of(passed_over)}' if passed_over else 'it is empty'
            raise InputError(f'{path}: has no point cloud that we read; {contents}')
        results = _results_among_inputs(path, found) if path.is_dir() else set()
        clouds += [cloud for cloud in found if cloud not in results]
        left_out += sorted(results)
        unread += [other for other in passed_over if not read_records(other)]  # Not our reports.
    unique = dict.fromkeys(clouds)
    return Listing(list(unique), [path for path in left_out if path not in unique], unread)


def _results_among_inputs(folder: Where, found: list[Where]) -> set[Where]:
    with_records = {one for one in {path.parent for path in found} if private_folder(one).exists()}
    if not with_records:
        return set()
    recorded = [path for path in found if path.parent in with_records]
    places, is_remote = {path.resolve() for path in found}, isinstance(folder, Url)
    copies: set[Where] = set()  # Of other clouds in this folder.
    others: dict[Where, str | None] = {}  # With their sources.
    for path, records in zip(recorded, ask_each(read_records, recorded, is_remote)):
        if records and records[0].is_result:
            source = records[0].copy_of
            if source and (path.parent / source).resolve() in places:
                copies.add(path)
            else:
                others[path] = source
    labelled_here = (source for path, source in others.items() if path.parent == folder)
    is_folder_of_results = any(labelled_here) or len(copies) + len(others) == len(found)
    if is_folder_of_results:
        return copies
    # One that was corrected by hand, or replaced, is the user's own data.
    unchanged = ask_each(matching_record, others, is_remote)
    return copies | {path for path, record in zip(others, unchanged) if record}


def some_of(paths: Sequence[Location]) -> str:
    """The first few, for a message."""
    shown = ', '.join(map(str, paths[:_NAMES_SHOWN]))
    more = len(paths) - _NAMES_SHOWN
    return f'{shown} and {more:,} more' if more > 0 else shown
