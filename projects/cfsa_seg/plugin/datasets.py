"""Data sets whose scenes are streamed: a folder of labelled clouds, and Semantic3D."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmdet3d.registry import DATASETS
from mmdet3d.structures import Det3DDataSample
from mmengine.dataset import BaseDataset

from ..errors import InputError
from ..io import ReadOptions, find_clouds, open_cloud
from .sources import Source


def is_below(path: Path, folder: str | Path) -> bool:
    return Path(os.path.abspath(path)).is_relative_to(os.path.abspath(folder))


class StreamedDataset(BaseDataset):
    """Each item has a `source`. `SampleCrop` reads it in training. In testing it goes straight to
    the segmentor, and the pipeline serves mmdet3d's inference functions alone."""

    def __init__(self, metainfo: dict, **arguments: Any) -> None:
        names = list(metainfo['classes'])
        stock = {'label2cat': dict(enumerate(names)), 'ignore_index': len(names)}
        palette = np.random.default_rng(0).integers(256, size=(len(names), 3)).tolist()
        super().__init__(
            metainfo={'palette': palette, **stock, **metainfo}, serialize_data=False, **arguments
        )

    def prepare_data(self, index: int) -> Any:
        info = self.get_data_info(index)
        if not self.test_mode:
            return self.pipeline({**info, 'dataset': self})
        sample = Det3DDataSample(metainfo={'lidar_path': str(info['source'].path)})
        sample.source = info['source']
        return {'inputs': {}, 'data_samples': sample}


@DATASETS.register_module()
class CloudFolderDataset(StreamedDataset):
    """Labelled clouds in any format that `cfsa_seg.io` reads.

    Args:
        paths: Files and folders, below `data_root` if that is given.
        metainfo: `classes`, their names, and `codes`, what each is called in the files.
        merged: Pairs of a further code and the class index that it stands for.
        either: Triples of a path, a code and a label: below that path, the code gets that label,
            which is `len(classes)` plus an index into the head's `label_sets`.
        weights: Pairs of a path and a factor on how often the scenes below it are drawn.
        balance: How crops are shared among classes: 0 by their size, 1 equally.
    """

    def __init__(
        self,
        paths: Sequence[str],
        metainfo: dict,
        data_root: str = '',
        fields: Sequence[str] = (),
        merged: Sequence[Sequence[int]] = (),
        either: Sequence[tuple[str, int, int]] = (),
        weights: Sequence[tuple[str, float]] = (),
        balance: float = 0.0,
        units: str | None = None,
        columns: str | None = None,
        **arguments: Any,
    ) -> None:
        self.paths = [Path(data_root, path) for path in paths]
        self.fields, self.either, self.balance = list(fields), either, balance
        self.weights, self.options = weights, ReadOptions(units, columns)
        self.mapping = {code: i for i, code in enumerate(metainfo['codes'])} | {
            c: i for c, i in merged
        }
        self.num_labels = max([len(metainfo['codes']), *(label + 1 for _, _, label in either)])
        super().__init__(metainfo, **arguments)

    def load_data_list(self) -> list[dict]:
        sources = [self._source(path) for path in find_clouds(self.paths)]
        if self.test_mode:
            return [{'source': source} for source in sources]
        counts = np.array([self._count(source) for source in sources])
        if not counts.any():
            raise InputError(
                f'{self.paths[0]}: no point has one of the codes {sorted(self.mapping)}'
            )
        class_weights = np.maximum(counts.sum(0), 1.0) ** -self.balance
        self.scene_weights = counts @ class_weights
        for below, factor in self.weights:
            self.scene_weights[[is_below(source.path, below) for source in sources]] *= factor
        return [{'source': source, 'class_weights': class_weights} for source in sources]

    def _source(self, path: Path) -> Source:
        file = open_cloud(path, self.options)
        local = {code: label for below, code, label in self.either if is_below(path, below)}
        return Source(
            path, self.options, self.fields, self.mapping | local, self.num_labels, file.has_labels
        )

    def _count(self, source: Source) -> np.ndarray:
        counts = np.zeros(self.num_labels + 1)
        for labels in source.labels():
            counts += np.bincount(labels, minlength=len(counts))
        return counts[:-1]


@DATASETS.register_module()
class Semantic3DDataset(StreamedDataset):
    """What `tools/create_data.py semantic3d` writes. Scans are drawn equally often."""

    CLASSES = (
        'man-made terrain', 'natural terrain', 'high vegetation', 'low vegetation', 'buildings',
        'hard scape', 'scanning artefacts', 'cars',
    )  # fmt: skip

    def __init__(self, fields: Sequence[str] = ('red', 'green', 'blue'), **arguments: Any) -> None:
        self.fields = list(fields)
        super().__init__({'classes': self.CLASSES, 'codes': list(range(1, 9))}, **arguments)

    def parse_data_info(self, info: dict) -> dict:
        root, mask = Path(self.data_root), info.get('pts_semantic_mask_path')
        source = Source(
            root / 'points' / info['lidar_points']['lidar_path'],
            ReadOptions('m', 'x,y,z,intensity,red,green,blue'),
            self.fields,
            {code: code - 1 for code in range(1, 9)},
            unlabelled=8,
            labelled=mask is not None,
            mask=mask and root / 'semantic_mask' / mask,
        )
        return {'source': source}
