"""The recipe's config, filled in for some training data."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from ..classes import ClassMap
from ..errors import InputError
from ..model import load_model
from ..plugin.datasets import is_below
from ..plugin.scripts import Config, read_plain_config
from .adapting_config import set_adapting
from .choices import Choices, Either
from .data import TrainingData

_RECIPE = Path(__file__).parents[1] / 'configs' / 'recipe_folder.py'
_DEFAULT_SECONDS = 20 * 60
_STEPS_PER_EPOCH = 250  # Each epoch ends with a checkpoint.
_EPOCHS_NEVER_REACHED = 10**6


def make_config(choices: Choices, data: TrainingData, val: Sequence[Path] = ()) -> Config:
    """All but the run folder, which `train_to_model` fills in."""
    config = recipe()
    config.randomness = {'seed': choices.seed}
    if choices.init:
        start_from(config, choices.init)
    set_inputs(config, data)
    set_classes(config, data.classes, data.scored_classes)
    doubts = data.adaptation.doubts if data.adaptation else []
    set_either(config, [*doubts, *choices.either], data.classes, data.split.kept)  # The last wins.
    set_ignored(config, choices.classes.ignore)
    if data.adaptation:
        set_adapting(config, data.adaptation, data.classes)
    set_length(config, choices.seconds, choices.steps)
    for dataset in _datasets(config):
        dataset.update(asdict(choices.reading), never_classified_is_class=data.zero_is_class)
    set_paths(config, choices.inputs, val)
    return config


def recipe() -> Config:
    return read_plain_config(_RECIPE)


def start_from(config: Config, model_path: Path) -> None:
    """Take the network and the weights of a model file."""
    spec = load_model(model_path)[0]
    parts = spec.as_config()
    parts['decode_head']['loss_decode'] = config.model.decode_head.loss_decode
    parts['test_cfg'].update(height_bands=None, airborne=False)  # The classes may be others.
    if spec.margin is not None:  # Its large crops are for prediction, and would slow every step.
        crop_points = min(spec.crop_points, config.model.test_cfg.crop_points)
        parts['test_cfg'].update(crop_points=crop_points, margin=None)
    for name, part in parts.items():
        config.model[name] = part
    config.load_from, config.finetune = str(model_path.resolve()), True


def set_inputs(config: Config, data: TrainingData) -> None:
    config.model.test_cfg.update(grid=data.grid, fields=data.fields, scaling=data.scaling)
    columns = 3 + len(data.fields)
    for dataset in _datasets(config)[1:]:  # For mmdet3d's inference functions.
        dataset.pipeline[0].update(load_dim=columns, use_dim=columns)


def set_classes(config: Config, learnt: ClassMap, scored: ClassMap | None = None) -> None:
    """`scored` may go on past the `learnt` classes: the model misses all points of the further."""
    config.model.decode_head.num_classes = len(learnt.codes)
    for dataset in _datasets(config):
        classes = scored if scored and dataset.get('test_mode') else learnt
        dataset.metainfo = {'classes': list(classes.names), 'codes': list(classes.codes)}
        dataset.merged = [
            [code, index] for code, index in classes.mapping.items() if code not in classes.codes
        ]


def set_either(
    config: Config, rules: Sequence[Either], classes: ClassMap, clouds: Sequence[Path]
) -> None:
    """Give each set of classes a label of its own, numbered on from the classes."""
    label_sets: list[list[int]] = []
    labelled_rules = []
    for below, code, codes in rules:
        if unknown := set(codes) - classes.mapping.keys():
            raise InputError(f'--either names the ignored code {min(unknown)}')
        if below and not any(is_below(path, below) for path in clouds):
            raise InputError(f'{below}: --either names it, but no training file is there')
        members = sorted({classes.mapping[member] for member in codes})
        if members not in label_sets:
            label_sets.append(members)
        label = len(classes.codes) + label_sets.index(members)
        labelled_rules.append([str(below.absolute()) if below else '/', code, label])
    config.model.decode_head.label_sets = label_sets
    config.train_dataloader.dataset.either = labelled_rules


def set_ignored(config: Config, codes: Sequence[int]) -> None:
    """Leave out the points of classes that a starting model has, but whose codes are ignored."""
    for dataset in _datasets(config):
        own_codes = dataset.metainfo['codes']
        label_sets = [] if dataset.get('test_mode') else config.model.decode_head.label_sets
        unlabelled = len(own_codes) + len(label_sets)
        dataset.merged += [[code, unlabelled] for code in codes if code in own_codes]


def set_length(config: Config, seconds: float | None = None, steps: int | None = None) -> None:
    """Train until either is used up. The epoch is one rank's; `train_to_model` scales it."""
    if steps is None:
        epochs, steps_per_epoch = _EPOCHS_NEVER_REACHED, _STEPS_PER_EPOCH
        seconds = seconds or _DEFAULT_SECONDS
    else:
        epochs = math.ceil(steps / _STEPS_PER_EPOCH)
        steps_per_epoch = round(steps / epochs)
    loader = config.train_dataloader
    loader.sampler.num_samples = steps_per_epoch * loader.batch_size
    config.train_cfg.update(max_epochs=epochs, val_interval=epochs)
    if seconds is not None:
        config.train_cfg.seconds = seconds


def set_paths(config: Config, inputs: Sequence[Path], val: Sequence[Path] = ()) -> None:
    """Call it last: without `val`, it removes the data sets that would be scored."""
    training, *scored = _datasets(config)
    training.update(data_root='', paths=[str(path.absolute()) for path in inputs])
    for dataset in scored:
        dataset.update(data_root='', paths=[str(path.absolute()) for path in val])
    if not val:
        config.val_dataloader = config.val_evaluator = config.val_cfg = None
        config.test_dataloader = config.test_evaluator = config.test_cfg = None


def _datasets(config: Config) -> list:
    """The training set first."""
    loaders = (config.train_dataloader, config.val_dataloader, config.test_dataloader)
    return [loader.dataset for loader in loaders if loader]
