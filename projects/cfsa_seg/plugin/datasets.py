"""Data sets whose scenes are streamed: a folder of labelled clouds, and Semantic3D."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
from mmdet3d.registry import DATASETS
from mmdet3d.structures import Det3DDataSample
from mmengine.dataset import BaseDataset

from ..errors import InputError, faults_of
from ..fields import FieldSet
from ..io import ReadOptions, open_cloud
from ..listing import list_clouds
from ..splits import leave_out
from .sources import Source


def is_below(path: Path, folder: str | Path) -> bool:
    return Path(os.path.abspath(path)).is_relative_to(os.path.abspath(folder))


def scan_paths(dataset: BaseDataset) -> Iterator[str]:
    """Each sample's `lidar_path`, for our data sets and mmdet3d's."""
    for info in map(dataset.get_data_info, range(len(dataset))):
        yield str(info['source'].path) if 'source' in info else info['lidar_path']


def hold_out(train_loader: Any, val_loader: Any) -> None:
    """Have a config's training set leave out its validation set, unless it sets `held_out`."""
    loaders = (train_loader, val_loader)
    training, validation = (
        loader.get('dataset') if isinstance(loader, Mapping) else None for loader in loaders
    )
    if _is_folder(training) and _is_folder(validation):
        root = validation.get('data_root', '')
        paths = [str(Path(root, path).absolute()) for path in validation['paths']]
        training.setdefault('held_out', paths)


def _is_folder(dataset: Any) -> TypeGuard[dict]:
    return isinstance(dataset, dict) and dataset.get('type') == 'CloudFolderDataset'


def files_of(dataset: Mapping) -> tuple[list[Path], ReadOptions]:
    """The clouds that a `CloudFolderDataset` of these arguments reads, and how."""
    options = ReadOptions(
        units=dataset.get('units'), columns=dataset.get('columns'), z_units=dataset.get('z_units')
    )
    root, held_out = dataset.get('data_root', ''), dataset.get('held_out', ())
    return _clouds(root, dataset['paths'], held_out, options), options


def _clouds(
    root: str, paths: Sequence[str], held_out: Sequence[str], options: ReadOptions
) -> list[Path]:
    found = list_clouds(Path(root, path) for path in paths).clouds
    unwanted = list_clouds(Path(root, path) for path in held_out).clouds
    return leave_out(
        found, unwanted, options, 'to allow it, set held_out=[] in the training set'
    ).kept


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
        fields: A file that lacks one of these is refused at once, and not when it is first drawn.
        merged: Pairs of a further code and the class index that it stands for.
        either: Triples of a path, a code and a label: below that path, the code gets that label,
            which is `len(classes)` plus an index into the head's `label_sets`.
        weights: Pairs of a path and a factor on how often the scenes below it are drawn.
        balance: How crops are shared among classes: 0 by their size, 1 equally.
        held_out: Files and folders whose clouds are left out, with their links and copies.
            `CFSARunner` fills in the validation set's.
        never_classified_is_class: Whether a listed code 0 holds for LAS files too.
    """

    def __init__(
        self,
        paths: Sequence[str],
        metainfo: dict,
        *,
        data_root: str = '',
        fields: Sequence[str] = (),
        merged: Sequence[Sequence[int]] = (),
        either: Sequence[tuple[str, int, int]] = (),
        weights: Sequence[tuple[str, float]] = (),
        balance: float = 0.0,
        units: str | None = None,
        z_units: str | None = None,
        columns: str | None = None,
        held_out: Sequence[str] = (),
        never_classified_is_class: bool = True,
        **arguments: Any,
    ) -> None:
        self.options = ReadOptions(units=units, columns=columns, z_units=z_units)
        self.files = _clouds(data_root, paths, held_out, self.options)
        self.fields, self.either = FieldSet(fields), either
        self.weights, self.balance = weights, balance
        self.never_classified_is_class = never_classified_is_class
        self.mapping = {code: index for index, code in enumerate(metainfo['codes'])}
        self.mapping.update({code: index for code, index in merged})
        if min(self.mapping) < 0:
            raise InputError(f'code {min(self.mapping)} cannot be a class: it means unlabelled')
        self.num_labels = max([len(metainfo['codes']), *(label + 1 for _, _, label in either)])
        super().__init__(metainfo, **arguments)

    def load_data_list(self) -> list[dict]:
        sources = [self._source(path) for path in self.files]
        if self.test_mode:
            return [{'source': source} for source in sources]
        counts = np.array([self._count(source) for source in sources])
        if not counts.any():
            raise InputError(
                f'{self.files[0]}: no point has one of the codes {sorted(self.mapping)}'
            )
        class_weights = np.maximum(counts.sum(0), 1.0) ** -self.balance
        self.scene_weights = counts @ class_weights
        for below, factor in self.weights:
            self.scene_weights[[is_below(source.path, below) for source in sources]] *= factor
        return [{'source': source, 'class_weights': class_weights} for source in sources]

    def _source(self, path: Path) -> Source:
        file = open_cloud(path, self.options)
        with faults_of(path):
            self.fields.columns_among(file.all_fields)
        mapping = dict(self.mapping)
        if file.asprs_codes and not self.never_classified_is_class:
            mapping.pop(0, None)
        mapping.update({code: label for below, code, label in self.either if is_below(path, below)})
        return Source(path, self.options, mapping, self.num_labels, file.has_labels)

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
    COLUMNS = ('x', 'y', 'z', 'intensity', 'red', 'green', 'blue')

    def __init__(self, fields: Sequence[str] = (), **arguments: Any) -> None:
        with faults_of('Semantic3D'):
            FieldSet(fields).columns_among(self.COLUMNS)
        super().__init__({'classes': self.CLASSES, 'codes': list(range(1, 9))}, **arguments)

    def parse_data_info(self, info: dict) -> dict:
        root, mask = Path(self.data_root), info.get('pts_semantic_mask_path')
        source = Source(
            root / 'points' / info['lidar_points']['lidar_path'],
            ReadOptions('m', ','.join(self.COLUMNS)),
            {code: code - 1 for code in range(1, 9)},
            unlabelled=8,
            labelled=mask is not None,
            mask=mask and root / 'semantic_mask' / mask,
        )
        return {'source': source}
