"""Progress bars."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm

    from ..io import Cloud, CloudFile


def progress_bar(title: str, total: int | None = None) -> tqdm:
    """A bar that counts points, shown only on a terminal."""
    from tqdm import tqdm

    return tqdm(desc=title, total=total, unit=' points', unit_scale=True, leave=False, disable=None)


def chunks_with_progress(file: CloudFile, fields: Sequence[str] | None = None) -> Iterator[Cloud]:
    with progress_bar(file.path.name, file.count) as bar:
        for chunk in file.chunks(fields=fields):
            yield chunk
            bar.update(len(chunk.xyz))
