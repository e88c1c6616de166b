"""Checkpoints of plain data, which `torch.load` opens with `weights_only=True`."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet3d.registry import HOOKS
from mmengine.dist import broadcast, is_main_process
from mmengine.hooks import CheckpointHook
from mmengine.logging import HistoryBuffer

from ..errors import InputError
from ..files import atomic_path
from ..model import ModelSpec
from ..model.file import KEY, are_finite
from ..model.migrations import FORMAT_VERSION
from ..nn.registry import UnknownPart

_LOGGED_VALUES = 1000  # Of each scalar: more than a log's window, and far fewer than a run's steps.


@HOOKS.register_module()
class PlainCheckpointHook(CheckpointHook):
    """`CheckpointHook` that saves no objects, and removes a file only once the next is whole."""

    def before_val(self, runner: Any) -> None:
        # Each rank gathers its own batch statistics; score those that are saved.
        for tensor in runner.model.state_dict().values():
            broadcast(tensor)

    def before_save_checkpoint(self, runner: Any, checkpoint: dict) -> None:
        if not are_finite(checkpoint['state_dict']):
            raise InputError(
                f'{runner.work_dir}: training diverged and was not saved; lower the learning rate'
            )
        scalars = checkpoint['message_hub']['log_scalars']
        for name, history in scalars.items():
            scalars[name] = [values[-_LOGGED_VALUES:] for values in history.data]
        meta = checkpoint['meta']
        meta[KEY] = {
            'format': FORMAT_VERSION,
            'model': _describe(runner.cfg.get('model'), meta.get('dataset_meta')),
        }
        for state in checkpoint.get('param_schedulers', []):
            if isinstance(state, dict):
                state.pop('anneal_func', None)  # OneCycle's bound method; its constructor sets it.
        checkpoint.update(
            {key: plain(value) for key, value in checkpoint.items() if key != 'state_dict'}
        )

    def after_load_checkpoint(self, runner: Any, checkpoint: dict) -> None:
        checkpoint.get('meta', {}).pop('config', None)  # Resuming would execute it.
        scalars = checkpoint.get('message_hub', {}).get('log_scalars', {})
        for name, history in scalars.items():
            if isinstance(history, list):
                scalars[name] = HistoryBuffer(*history)
        if runner._resume and 'dataset_meta' in checkpoint.get('meta', {}):
            # mmengine compares the pickles, in which a list and a tuple differ.
            current = runner.train_dataloader.dataset.metainfo
            if plain(current) == checkpoint['meta']['dataset_meta']:
                checkpoint['meta']['dataset_meta'] = current

    def _save_checkpoint_with_step(self, runner: Any, step: int, meta: dict) -> None:
        kept = [*(old for old in getattr(self, 'keep_ckpt_ids', ()) if old != step), step]
        outdated = kept[: -self.max_keep_ckpts] if self.max_keep_ckpts > 0 else []
        self.keep_ckpt_ids = kept[len(outdated) :]
        name = self.filename_tmpl.format(step)
        self.last_ckpt = str(Path(self.out_dir, name).resolve())
        runner.message_hub.update_info_dict(
            {'keep_ckpt_ids': self.keep_ckpt_ids, 'last_ckpt': self.last_ckpt}
        )
        runner.save_checkpoint(
            self.out_dir, name, save_optimizer=self.save_optimizer,
            save_param_scheduler=self.save_param_scheduler, meta=meta, by_epoch=self.by_epoch,
        )  # fmt: skip
        if is_main_process():
            with atomic_path(Path(runner.work_dir, 'last_checkpoint')) as draft:
                draft.write_text(self.last_ckpt)
            for old in outdated:
                Path(self.out_dir, self.filename_tmpl.format(old)).unlink(missing_ok=True)


def plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(plain, value))
    if isinstance(value, list):
        return list(map(plain, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if value is None or isinstance(value, torch.Tensor | str | bytes | int | float):
        return value
    return value.__name__ if isinstance(value, type) else str(value)


def _describe(model: Mapping | None, dataset: Mapping | None) -> dict | None:
    """The `ModelSpec`, unless the model has parts that only mmdet3d can build."""
    if not isinstance(model, Mapping) or dataset is None or model['type'] != 'CFSASegmentor':
        return None
    codes = dataset.get('codes') or dataset['seg_valid_class_ids']
    try:
        spec = ModelSpec.of_config(plain(model), plain(codes), dataset['classes'])
        with torch.device('meta'):
            spec.build()
    except (UnknownPart, InputError, TypeError):  # Training must go on even so.
        return None
    return asdict(spec)
