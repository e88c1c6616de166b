"""Label every point of a cloud in overlapping crops."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from ..errors import InputError
from ..ops.dispatch import autocasting
from ..scenes import Crop, Points, Scene, Table, subsample
from .cores import cores
from .workers import run_crops

RESULT = np.dtype([('label', 'i2'), ('confidence', 'f4')])


@dataclass
class Labeller:
    """A network and how to cut a cloud for it."""

    network: Callable[[Tensor], Tensor]  # (1, N, 3 + F) to (1, C, N) logits, in evaluation mode
    num_classes: int
    grid: float
    crop_points: int
    fields: Sequence[str]
    votes: int = 1
    device: torch.device | str = 'cpu'
    scratch: Path | None = None
    progress: bool = False

    def labels(
        self, chunks: Iterable[Points], name: object, region: np.ndarray | None = None
    ) -> Table:
        """A RESULT row for each point. The label is -1 where the coordinates are not finite.

        Points outside a (2, 3) `region` only give context, and their rows mean nothing.
        """
        return self._run(chunks, name, region, _decide, np.array((-1, 0), RESULT))

    def probabilities(self, chunks: Iterable[Points], name: object) -> np.ndarray:
        """(N, C). A point whose coordinates are not finite has the same for every class."""
        blank = np.full(self.num_classes, 1 / self.num_classes, np.float32)
        return self._run(chunks, name, None, _normalise, blank)[:]

    def _run(
        self,
        chunks: Iterable[Points],
        name: object,
        region: np.ndarray | None,
        convert: Callable,
        blank: np.ndarray,
    ) -> Table:
        cloud = subsample(chunks, self.grid, self.fields, name, scratch=self.scratch)
        return cloud.spread(self._scores(cloud.scene, name, region), convert, blank)

    def _scores(self, scene: Scene, name: object, region: np.ndarray | None) -> Table:
        scores = Table.zeros(len(scene.voxels), ('f4', (self.num_classes,)), self.scratch)
        jobs = [
            (vote, *core)
            for vote in range(self.votes)
            for core in cores(scene, self.crop_points, vote, region)
        ]
        crops = (
            (scene.crop(island, box, self.crop_points), vote, name) for vote, island, box in jobs
        )
        parallel = torch.device(self.device).type == 'cpu' and not autocasting()
        votes = run_crops(self._vote, crops, len(jobs), parallel)
        quiet = None if self.progress else True
        with closing(votes):
            for crop, vote in tqdm(
                votes, Path(str(name)).name, len(jobs), False, unit='crop', disable=quiet
            ):
                sums = scores.read(crop.ranges)
                sums[crop.chosen] = sums.take(crop.chosen, 0) + vote
                scores.write(crop.ranges, sums)
        return scores

    @torch.no_grad()
    def _vote(self, crop: Crop, vote: int, name: object) -> tuple[Crop, np.ndarray]:
        """(N, C) probabilities, fading to nothing across the margin so that crops leave no seam."""
        # The network samples by position in its input, so a shift gives each vote its own sample.
        points = torch.from_numpy(crop.values).roll(vote, 0).to(self.device)
        logits = self.network(points[None])[0].float().contiguous()
        weights = 1 - crop.distances / (1.001 * crop.distances.max() + 1e-9)
        probabilities = logits.softmax(0).cpu().roll(-vote, 1) * torch.from_numpy(weights)
        if not probabilities.sum().isfinite():
            raise InputError(f'{name}: the model gives scores that are not finite')
        return crop, probabilities.T.contiguous().numpy()


def _normalise(scores: np.ndarray) -> np.ndarray:
    return scores / (np.einsum('nc->n', scores)[:, None] + 1e-30)


def _decide(scores: np.ndarray) -> np.ndarray:
    results = np.empty(len(scores), RESULT)
    results['label'] = labels = scores.argmax(1)
    results['confidence'] = _normalise(scores)[np.arange(len(scores)), labels].clip(max=1)
    return results


class Column:
    """The first `length` rows of a table, converted as they are sliced."""

    def __init__(
        self, table: Table, length: int, convert: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        self.table, self.length, self.convert = table, length, convert

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self.convert(self.table[slice(*rows.indices(self.length))])
