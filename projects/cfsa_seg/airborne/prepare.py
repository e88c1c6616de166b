"""The real training files as small LAZ files that hold only positions, returns and labels."""

import io
from pathlib import Path

import laspy
import numpy as np

from ..errors import InputError
from ..io import Cloud, open_cloud
from .sources import TRAINING, Source
from .surface import density_of
from .teaching import taught_labels

RETURNS = ('return_number', 'number_of_returns')
_FORMAT = 'cfsa-seg airborne labels 1'  # Raise the number when a label's meaning changes.
_MAX_RETURNS = 7  # Of LAS point format 0, which is the smallest.


def prepare(data: Path, folder: Path, sources: tuple[Source, ...] = TRAINING) -> None:
    """Write each training file under `data` into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    for source in sources:
        cloud = _taught(data / f'{source.path}.laz', source)
        as_flown, in_rows = _compressed(cloud), _compressed(cloud.rows(_row_order(cloud)))
        (folder / f'{source.name}.laz').write_bytes(min(as_flown, in_rows, key=len))


def read_prepared(path: Path) -> Cloud:
    """A file that `prepare` wrote. Its returns are 0 if the survey had none."""
    las = laspy.read(path, laz_backend=laspy.LazBackend.Lazrs)  # Threads do not survive a fork.
    if las.header.system_identifier != _FORMAT:
        raise InputError(f'{path}: was not prepared by this version; prepare it again')
    fields = {name: np.array(las[name]) for name in RETURNS}
    return Cloud(las.xyz, fields, np.array(las.classification))


def pulses_of(cloud: Cloud) -> np.ndarray:
    """Number the pulses, whose returns follow one another. A stray return is its own pulse."""
    number, total = (cloud.fields[name].astype(int) for name in RETURNS)
    continues = (np.diff(number) == 1) & (np.diff(total) == 0)
    return np.append(0, np.cumsum(~continues))


def _taught(path: Path, source: Source) -> Cloud:
    """The useful part of a file, in the order of its pulses, with labels in place of codes."""
    cloud = open_cloud(path).read()
    assert cloud.labels is not None
    cloud.xyz[:, :2] -= cloud.xyz[:, :2].min(axis=0)
    cloud.fields = {name: cloud.fields[name].clip(0, _MAX_RETURNS) for name in RETURNS}
    wanted = (cloud.xyz[:, :2] < source.crop).all(axis=1)
    wanted &= ~np.isin(cloud.labels, source.legend.dropped)
    order = _flight_order(laspy.read(path))
    cloud = cloud.rows(order[wanted[order]])
    cloud.labels = taught_labels(cloud, source)
    return cloud


def _flight_order(las: laspy.LasData) -> np.ndarray:
    if 'gps_time' in las.point_format.dimension_names and np.ptp(las.gps_time) > 0:
        return np.lexsort((np.array(las.return_number), las.gps_time))
    return np.arange(len(las))


def _row_order(cloud: Cloud) -> np.ndarray:
    """Whole pulses in narrow rows, so that each point is a short step from the one before."""
    pulse = pulses_of(cloud)
    last = cloud.xyz[np.searchsorted(pulse, pulse, side='right') - 1]
    row = last[:, 1] // density_of(cloud.xyz) ** -0.5
    return np.lexsort((pulse, last[:, 0], row))


def _compressed(cloud: Cloud) -> bytes:
    header = laspy.LasHeader(version='1.2', point_format=0)
    header.scales, header.offsets = np.full(3, 0.01), np.zeros(3)
    header.system_identifier = _FORMAT
    las = laspy.LasData(header)
    las.x, las.y, las.z = cloud.xyz.T
    for name, values in (cloud.fields | {'classification': cloud.labels}).items():
        las[name] = np.asarray(values, np.uint8)
    stream = io.BytesIO()
    las.write(stream, do_compress=True)
    return stream.getvalue()
