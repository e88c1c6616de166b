"""What was asked for: the tiles, where each goes, and the settings that all of them share."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..errors import InputError
from ..inference.file_report import outputs_of
from ..inference.request import Request
from ..io import SUFFIXES, ReadOptions, open_cloud
from ..io.names import output_name
from ..io.remote import remote_sidecar
from ..listing import Listing, list_clouds
from ..outputs import Guard
from ..urls import Location, Url, ask_each


@dataclass(frozen=True)
class Settings:
    model: Path
    options: ReadOptions = field(default_factory=ReadOptions)
    request: Request = field(default_factory=Request)
    imports: tuple[str, ...] = ()  # Modules that register parts of the model.
    device: str | None = None
    overwrite: bool = False

    @property
    def choices(self) -> tuple:
        """Those that change the output, the model aside."""
        return self.options, replace(self.request, assume_airborne=True)


@dataclass(frozen=True)
class Tile:
    source: Location
    output: Location
    sidecar: Location | None = None  # A file of labels that belongs to the source.
    fault: str | None = None  # Why the source cannot be opened.


@dataclass(frozen=True)
class Plan:
    tiles: list[Tile]
    folder: Location  # Holds the outputs, at some depth.
    is_one_file: bool  # One file was named, so there is nothing to share or to skip.
    own_results: list[Location] = field(default_factory=list)  # Left out of the folders given.
    passed_over: list[Location] = field(default_factory=list)


def make_plan(inputs: Sequence[Location], output: Location, settings: Settings) -> Plan:
    """Read only local files' headers. An output that may not be written is refused here."""
    is_one_file = len(inputs) == 1 and not inputs[0].is_dir()
    if is_one_file and output.suffix and not output.is_dir():
        tile = _tile(inputs[0], output.parent, settings.options)
        if tile.fault:
            raise InputError(tile.fault)
        plan = Plan([replace(tile, output=output)], output.parent, is_one_file)
    elif output.is_file() or (output.suffix.lower() in SUFFIXES and not output.is_dir()):
        raise InputError(f'{output}: names a file, but several inputs need a folder')
    else:
        plan = _plan_folder(inputs, output, settings.options, is_one_file)

    readable = [tile for tile in plan.tiles if not tile.fault]
    sources = [path for tile in plan.tiles for path in (tile.source, tile.sidecar)]
    _refuse_shared_outputs(readable)
    guard = Guard([settings.model, *sources], settings.overwrite)
    outputs = (path for tile in readable for path in outputs_of(tile.output, settings.request))
    guard.check(outputs, may_be_skipped=not is_one_file)
    return plan


def _plan_folder(
    inputs: Sequence[Location], output: Location, options: ReadOptions, is_one_file: bool
) -> Plan:
    folders: dict[Location, Location] = {}  # Of each source's output.
    own_results, passed_over, results = [], [], output.resolve()
    for given in inputs:
        if not given.is_dir():
            folders[given] = output
            continue
        listing: Listing[Location] = list_clouds([given])
        own_results += listing.own_results
        passed_over += listing.passed_over
        holds_results = given.resolve() in results.parents
        for path in listing.clouds:
            # What lies in the output folder is no input, even where its record is lost.
            if holds_results and results in path.resolve().parents:
                own_results.append(path)
            else:
                folders[path] = output / Path(*path.parts[len(given.parts) : -1])
    if not folders:
        raise InputError(f'{inputs[0]}: has no point cloud outside the output folder {output}')
    is_remote = any(isinstance(given, Url) for given in inputs)
    tiles = list(ask_each(lambda path: _tile(path, folders[path], options), folders, is_remote))
    sidecars = {tile.sidecar.resolve() for tile in tiles if tile.sidecar}
    unread = [path for path in passed_over if path.resolve() not in sidecars]
    return Plan(tiles, output, is_one_file, own_results, unread)


def _tile(source: Location, folder: Location, options: ReadOptions) -> Tile:
    try:
        if isinstance(source, Url):  # It is fetched only where it is worked on.
            return Tile(source, folder / output_name(source), remote_sidecar(source))
        file = open_cloud(source, options)
    except InputError as error:
        return Tile(source, folder / source.name, fault=str(error))
    return Tile(source, folder / file.output_name, file.sidecar)


def _refuse_shared_outputs(tiles: list[Tile]) -> None:
    sources: dict[Location, Location] = {}
    for tile in tiles:
        first = sources.setdefault(tile.output.resolve(), tile.source)
        if first != tile.source:
            raise InputError(f'{first} and {tile.source} would both be written to {tile.output}')
