"""Opening a cloud that may lie in a store."""

from pathlib import Path

from ..staging import Staging
from ..urls import Location, Url
from .cloud import ReadOptions
from .cloud_file import CloudFile
from .formats import open_cloud
from .names import sidecar_places


def open_staged(source: Location, options: ReadOptions, staging: Staging) -> CloudFile:
    """As `open_cloud`. A remote file can be read for as long as the `staging` lasts."""
    if isinstance(source, Path):
        return open_cloud(source, options)
    path = staging.local(source)
    if sidecar := remote_sidecar(source):
        staging.local(sidecar, beside=path)
    file = open_cloud(path, options)
    file.origin, file.sidecar_origin = source, sidecar
    return file


def remote_sidecar(source: Url) -> Location | None:
    """The file of labels that it may need. Only its reader can tell whether it does."""
    if source.query:  # A signature holds for one file.
        return None
    return next((place for place in sidecar_places(source) if place.is_file()), None)
