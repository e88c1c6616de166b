"""The work on each file of an inspection, which any process can do."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..errors import InputError
from ..files import atomic_path, scratch_folder
from ..io import CloudFile, ReadOptions, open_staged
from ..outputs import Guard
from ..staging import Staging
from ..urls import Location, Url
from . import codes
from .coordinates import Coordinates
from .grid import Cell, Grid
from .mending import write_mended
from .nearness import Hardware
from .store import Store


@dataclass(frozen=True)
class Part:
    index: int
    source: Location
    options: ReadOptions
    copy_folder: Location | None  # For its mended copy, if it gets one.
    staging: Staging | None  # Keeps a remote file for the later steps, if this process does them.

    def __str__(self) -> str:
        return str(self.source)

    @contextmanager
    def opened(self) -> Iterator[CloudFile]:
        with Staging() as own:
            yield open_staged(self.source, self.options, self.staging or own)


@dataclass(frozen=True)
class Pack:
    """A file's points, as a worker sorted them into cells."""

    place: Location
    sizes: list[dict[Cell, int]]  # The bytes of each grid's cells, in the order of the file.
    points: int
    left_out: int

    def move_to(self, store: Store) -> None:
        with Staging() as staging, staging.local(self.place).open('rb') as file:
            for grid, sizes in zip(_read_grids(store), self.sizes):
                for cell, size in sizes.items():
                    grid.add_stored(cell, file.read(size))
        store.points += self.points
        store.left_out += self.left_out
        self.place.unlink()


def examine(part: Part) -> tuple[CloudFile, Location | None]:
    """The file's header, and the place of its mended copy."""
    with part.opened() as file:
        if not file.has_labels:
            raise InputError(f'{file.path}: has no classes; run `cfsa-seg predict` on it first')
        if isinstance(part.source, Url):
            _ = file.conversion  # Its leading points settle it, and will not be at hand later.
        if part.copy_folder is None:
            return file, None
        copy = part.copy_folder / file.output_name
        file.check_output(copy, codes.LINE_PARTS)
        return file, copy


def read(coordinates: Coordinates, store: Store, part: Part) -> None:
    with part.opened() as file:
        for cloud in coordinates.chunks(file):
            store.add(cloud, part.index)


def pack(coordinates: Coordinates, folder: Location, prefix: str, part: Part) -> Pack:
    """Read the file into a store of its own, and leave that in the shared `folder`."""
    place = folder / f'{prefix}-{part.index}.points'
    with scratch_folder(folder) as scratch, atomic_path(place) as draft, draft.open('wb') as out:
        read(coordinates, store := Store(scratch), part)
        sizes = [
            {cell: out.write(grid.stored(cell)) for cell in sorted(grid.cells)}
            for grid in _read_grids(store)
        ]
    return Pack(place, sizes, store.points, store.left_out)


def mend(
    coordinates: Coordinates, hardware: Hardware, shields: list[bool], overwrite: bool, part: Part
) -> int:
    """Write the mended copy, and return the number of points whose label changed."""
    assert part.copy_folder is not None
    guard = Guard([part.source], overwrite)
    with (
        part.opened() as file,
        guard.writing(part.copy_folder / file.output_name, copy_of=part.source) as draft,
    ):
        return write_mended(file, coordinates.chunks(file), hardware, shields, draft)


def _read_grids(store: Store) -> tuple[Grid, Grid]:
    """Those that `Store.add` fills."""
    return store.ground.grid, store.things
