"""The run behind `cfsa-seg train`: a config made from a few choices, trained to a model file."""

import json
import math
import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.dist import is_main_process
from mmengine.hooks import Hook
from tqdm import tqdm

from ..classes import ClassMap
from ..errors import InputError
from ..files import atomic_path, fingerprint
from ..inference.checkpoint import export
from ..inference.model_file import load_model
from ..io import ReadOptions, find_clouds
from ..ranks import rank_and_size
from .datasets import is_below
from .scripts import build_runner

_TEMPLATE = Path(__file__).parents[1] / 'configs' / 'recipe_folder.py'
_STEPS_PER_CHECKPOINT = 250


def folder_config(
    run: Path,
    train: Sequence[Path],
    val: Sequence[Path],
    classes: ClassMap,
    either: Sequence[tuple[Path | None, int, list[int]]],
    fields: list[str],
    grid: float,
    options: ReadOptions,
    init: Path | None,
) -> Config:
    config = Config(json.loads(json.dumps(Config.fromfile(_TEMPLATE).to_dict())))
    config.work_dir = str(run.resolve())
    model, clouds = config.model, find_clouds(train)
    if init:
        spec, network = load_model(init)
        channels = network.backbone.out_channels
        model.backbone = {'type': 'CFSABackbone', **spec.backbone}
        model.neck = (
            None if spec.neck is None else {'type': 'HFF', **spec.neck, 'in_channels': channels}
        )
        model.decode_head.in_channels = network.decoder.in_channels
        config.load_from, config.finetune = str(init.resolve()), True
    model.backbone.in_channels = 3 + len(fields)
    model.decode_head.num_classes = len(classes.codes)
    model.test_cfg.update(grid=grid, fields=fields)

    sets: list[list[int]] = []
    rules = []
    for below, code, codes in either:
        if unknown := set(codes) - classes.mapping.keys():
            raise InputError(f'--either names the ignored code {min(unknown)}')
        if below and not any(is_below(path, below) for path in clouds):
            raise InputError(f'{below}: --either names it, but no training file is there')
        members = sorted({classes.mapping[member] for member in codes})
        if members not in sets:
            sets.append(members)
        rules.append(
            [
                str(below.absolute()) if below else '/',
                code,
                len(classes.codes) + sets.index(members),
            ]
        )
    model.decode_head.label_sets = sets

    common = {
        'metainfo': {'classes': list(classes.names), 'codes': list(classes.codes)},
        'merged': [[*pair] for pair in classes.mapping.items() if pair[0] not in classes.codes],
        'fields': fields, 'data_root': '', **asdict(options),
    }  # fmt: skip
    training = config.train_dataloader.dataset
    training.update(common, paths=[str(path.absolute()) for path in train], either=rules)
    training.pipeline[0].update(grid=grid, fields=fields, cache_dir=str(run.resolve() / 'cache'))
    config.val_evaluator.out_file = str(run.resolve() / 'scores.json')
    for split in ('val', 'test'):
        dataset = config[f'{split}_dataloader'].dataset
        dataset.update(common, paths=[str(path.absolute()) for path in val])
        dataset.pipeline[0].update(load_dim=3 + len(fields), use_dim=3 + len(fields))
        if not val:
            config.update({f'{split}_{part}': None for part in ('dataloader', 'evaluator', 'cfg')})
    config.data_version = fingerprint([*clouds, init])
    return config


def train_to_model(config: Config, seconds: float | None, steps: int | None) -> None:
    """Train until `seconds` or `steps` are used up, or go on with the same run, and export it."""
    run, ranks = Path(config.work_dir), rank_and_size()[1]
    epochs = math.ceil(steps / _STEPS_PER_CHECKPOINT) if steps else 10**6
    per_epoch = round(steps / epochs) if steps else _STEPS_PER_CHECKPOINT
    config.train_dataloader.sampler.num_samples = (
        per_epoch * config.train_dataloader.batch_size * ranks
    )
    config.train_cfg.update(
        max_epochs=epochs, val_interval=epochs, **({'seconds': seconds} if seconds else {})
    )
    # mmengine expands {{...}} anywhere in a config file, so users' names must not spell it.
    text = json.dumps(config.to_dict(), indent=1).replace('{{', r'\u007b\u007b')
    saved, last = run / 'config.json', run / 'last_checkpoint'
    started = last.exists() or (run / 'model.safetensors').exists()
    if started and not (saved.exists() and saved.read_text() == text):
        raise InputError(f'{run}: holds a run with other data or options; choose another folder')
    with atomic_path(saved) as draft:
        draft.write_text(text)
    if last.exists():
        config.resume, config.load_from = True, None
    config.log_level, config.launcher = 'ERROR', 'pytorch' if ranks > 1 else 'none'
    if (
        not torch.cuda.is_available()
    ):  # A crop takes a millisecond or two; a worker would only steal a core.
        config.train_dataloader.num_workers = 0
    runner = build_runner(config)
    runner.register_hook(_ProgressBar())
    runner.train()
    if config.val_dataloader and not (run / 'scores.json').exists():  # Stopped during the scoring.
        runner.val()
    if is_main_process():
        export(Path(last.read_text()), run / 'model.safetensors')
        shutil.rmtree(run / 'cache', ignore_errors=True)


class _ProgressBar(Hook):
    def before_train(self, runner: Any) -> None:
        shape = 'training {percentage:3.0f}% |{bar}| {elapsed}<{remaining}{postfix}'
        self.bar = tqdm(total=1.0, bar_format=shape, disable=None if is_main_process() else True)

    def after_train_iter(self, runner: Any, batch_idx: int, data_batch: Any, outputs: Any) -> None:
        loss = runner.message_hub.get_scalar('train/loss').mean(50)
        self.bar.set_postfix_str(f'step {runner.iter + 1}, loss {loss:.3f}', refresh=False)
        self.bar.update(min(runner.message_hub.get_info('progress'), 0.9999) - self.bar.n)

    def after_train(self, runner: Any) -> None:
        self.bar.update(1 - self.bar.n)
        self.bar.close()
