"""A model's fields together, the same in training and in prediction."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import InputError, UnnamedFault
from ..io import CHUNK, Cloud, CloudFile
from .measures import MEASURES, OVERVIEW_CELL, Measure
from .read import RETURNS, SELF_SCALING, Infrared, OtherReturns, ReadField
from .statistics import Observer, Statistics


@dataclass(frozen=True)
class FieldSet:
    """The network takes the `names`, then the derived returns, then the terrain's measures.

    Args:
        names: The fields that a cloud must have.
        derived: Names from `RETURNS` and `MEASURES`, which any cloud can give.
        scaling: The centre and spread of any of `names`. Colour and intensity scale themselves,
            and the others stay as they are without an entry here.
    """

    names: Sequence[str] = ()
    derived: Sequence[str] = ()
    scaling: Mapping[str, Sequence[float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if unknown := set(self.derived) - RETURNS.keys() - MEASURES.keys():
            known = ', '.join([*RETURNS, *MEASURES])
            raise InputError(f'{min(unknown)} is none of the derived fields: {known}')
        if len({*self.names, *self.derived}) != len(self):
            raise InputError('a field is named twice')
        for name, (centre, spread) in self.scaling.items():
            if not (np.isfinite(centre) and 0 < spread < np.inf):
                raise InputError(f'the scaling of {name} is out of range')

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> 'FieldSet':
        """From the `fields`, `derived` and `scaling` of a config or a model's description."""
        scaling = dict(settings.get('scaling', {}))
        return cls(tuple(settings['fields']), tuple(settings.get('derived', ())), scaling)

    def __len__(self) -> int:
        return len(self.names) + len(self.derived)

    @property
    def carried(self) -> list[ReadField]:
        """Those that a point has on its own."""
        named = [SELF_SCALING.get(name) or self._scaled(name) for name in self.names]
        return named + [RETURNS[name] for name in self.derived if name in RETURNS]

    def _scaled(self, name: str) -> ReadField:
        kind = Infrared if name == 'nir' else ReadField
        return kind(name, *self.scaling.get(name, ()))

    @property
    def measures(self) -> list[Measure]:
        return [MEASURES[name] for name in self.derived if name in MEASURES]

    @property
    def looks_far(self) -> bool:
        """Whether any is made of the terrain's overview, which other files add to."""
        return any(measure.cell >= OVERVIEW_CELL for measure in self.measures)

    @property
    def columns(self) -> list[str]:
        """All that it reads of a cloud, where the cloud has them."""
        helpful = OtherReturns.sources if RETURNS.keys() & set(self.derived) else ()
        return list(dict.fromkeys([*self.names, *helpful]))

    def columns_among(self, available: Collection[str]) -> list[str]:
        """Which of a cloud's columns are needed."""
        if missing := [name for name in self.names if name not in available]:
            raise UnnamedFault(f'has no {", ".join(missing)}, which the model needs')
        return [name for name in self.columns if name in available]

    def chunks_of(self, file: CloudFile) -> Iterator[Cloud]:
        yield from file.chunks(CHUNK, fields=self.columns_among(file.all_fields))

    def read(self, cloud: Cloud) -> np.ndarray:
        """(N, len(carried)), not yet scaled by the whole cloud's statistics."""
        self.columns_among(cloud.fields)
        table = np.empty((len(cloud.xyz), len(self.carried)), np.float32)
        for column, carried in zip(table.T, self.carried):
            column[:] = carried.read(cloud.fields)
        return table

    def observer(self) -> Observer:
        sampled = [carried.name for carried in self.carried if carried.needs_deciles]
        return Observer([carried.name for carried in self.carried], sampled)

    def blank(self, cloud: Statistics) -> list[str]:
        return [carried.name for carried in self.carried if cloud.count and carried.is_blank(cloud)]

    def refuse_blank(self, cloud: Statistics) -> None:
        if blank := self.blank(cloud):
            raise UnnamedFault(
                f'has only zeros or blanks for {", ".join(blank)}, which the model needs'
            )

    def scale(self, table: np.ndarray, cloud: Statistics) -> None:
        """Finish in place what `read` gave. A value that is not finite becomes 0."""
        for column, carried in zip(table.T, self.carried):
            scaled = carried.scale(column, cloud)
            column[:] = np.where(np.isfinite(scaled), scaled, 0)
