"""What lies around a cloud that is one tile of a survey."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..fields import Statistics
from ..io import Cloud


class Surroundings(NamedTuple):
    """Points of another file, and that whole file's statistics, by which they are scaled."""

    points: Cloud
    statistics: Statistics


class Context(NamedTuple):
    surroundings: Iterable[Surroundings]
    overview: np.ndarray  # The other files' `Terrain.overview`, which reaches much farther.
    classified: Iterable[Surroundings] = ()  # The same points again, for their trusted ground.
