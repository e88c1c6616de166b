"""The clouds that a user means by some files and folders, which our own results are not among."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from .errors import InputError
from .io import search_clouds
from .records import matching_record, read_records

_NAMES_SHOWN = 3


class Listing(NamedTuple):
    clouds: list[Path]
    own_results: list[Path]  # Found in the folders, and left out.
    passed_over: list[Path]  # Found in the folders, and of no type that we read.


def list_clouds(paths: Iterable[Path]) -> Listing:
    """The files given, and the clouds under the folders given, each once.

    What we wrote is left out of a folder of inputs. A folder of our results gives those results.
    """
    clouds, left_out, unread = [], [], []
    for path in map(Path, paths):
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


def _results_among_inputs(folder: Path, found: list[Path]) -> set[Path]:
    places = {path.resolve() for path in found}
    copies: set[Path] = set()  # Of other clouds in this folder.
    others: set[Path] = set()
    for path in found:
        records = read_records(path)
        if records and records[0].is_result:
            source = records[0].copy_of
            has_its_source = source and (path.parent / source).resolve() in places
            (copies if has_its_source else others).add(path)
    labelled_here = (read_records(path)[0].copy_of for path in others if path.parent == folder)
    is_folder_of_results = any(labelled_here) or len(copies) + len(others) == len(found)
    if is_folder_of_results:
        return copies
    # One that was corrected by hand, or replaced, is the user's own data.
    return copies | {path for path in others if matching_record(path)}


def some_of(paths: list[Path]) -> str:
    """The first few, for a message."""
    shown = ', '.join(map(str, paths[:_NAMES_SHOWN]))
    more = len(paths) - _NAMES_SHOWN
    return f'{shown} and {more:,} more' if more > 0 else shown
