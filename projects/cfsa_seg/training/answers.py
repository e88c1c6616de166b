"""What a model file answers, in its learnt classes: height bands are not split."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ..classes import ClassMap, class_indices
from ..errors import faults_of
from ..inference.labeller import Labeller
from ..inference.readouts import readout_of
from ..io import CHUNK, Cloud, ReadOptions, open_cloud
from ..model import load_model
from ..ranks import pick_device
from ..report.scores import confusion_matrix
from ..scenes import in_chunks

_SAMPLED_FILES = 4


def sample_of(paths: Sequence[Path]) -> list[Path]:
    """A few files from all through the list, since labelling them all may outlast the training."""
    return list(paths[:: -(-len(paths) // _SAMPLED_FILES)])


class Answers:
    def __init__(self, model: Path) -> None:
        self.spec, network = load_model(model)
        spec, device = self.spec, pick_device()
        readout = readout_of(network.to(device))
        self.labeller = Labeller(
            readout,
            spec.grid,
            spec.crop_points,
            spec.field_set,
            margin=spec.margin,
            device=device,
        )

    def of_cloud(self, cloud: Cloud) -> np.ndarray:
        return self.labeller.label(in_chunks(cloud))[:]['label'].astype(np.int64)

    def by_truth(
        self, paths: Iterable[Path], classes: ClassMap, reading: ReadOptions, zero_is_class: bool
    ) -> np.ndarray:
        """The files' points, counted by their class in `classes` (rows) and the model's."""
        size = max(len(classes.codes), len(self.spec.codes))
        counts = np.zeros((size, size), np.int64)
        for path in paths:
            file, done = open_cloud(path, reading), 0
            with faults_of(path):
                results = self.labeller.label(self.spec.field_set.chunks_of(file))
            for codes in file.label_chunks(CHUNK, zero_is_class):
                truth = class_indices(codes, classes.mapping, otherwise=size)
                given = results[done : done + len(codes)]['label']
                counts += confusion_matrix(truth, given, size)
                done += len(codes)
        return counts[: len(classes.codes), : len(self.spec.codes)]
