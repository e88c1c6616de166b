"""mmengine's Runner, mended where it breaks on the CPU, loses data or stays silent."""

import re
from pathlib import Path
from typing import Any

import torch
from mmdet3d.registry import RUNNERS
from mmengine.dist import is_distributed, is_main_process
from mmengine.model import MMDistributedDataParallel, is_model_wrapper
from mmengine.runner import Runner

from ..errors import InputError
from ..model import read_checkpoint
from ..outputs import Guard
from ..process import keep_freed_memory
from .crops import fit_crops_to_model
from .datasets import hold_out, scan_paths
from .determinism import prepare_determinism
from .guard import CheckpointGuard, may_replace
from .launch import join_ranks
from .metric import SceneMetric

_CREATE = 'then run tools/create_data.py'
_HOW_TO_GET = {
    'S3DISSegDataset': f'download it from buildingparser.stanford.edu, {_CREATE} s3dis',
    'SemanticKittiDataset': f'download it from semantic-kitti.org, {_CREATE} semantickitti',
    'Semantic3DDataset': f'download it from semantic3d.net, {_CREATE} semantic3d',
    'ScanNetSegDataset': "request it from scan-net.org, then follow mmdet3d's data/scannet/README",
}


@RUNNERS.register_module()
class CFSARunner(Runner):
    """A config may set two more options.

    `finetune = True` lets `load_from` skip the weights that do not fit. `overwrite = True` lets
    the run replace files that cfsa-seg did not write, or that were changed since.
    """

    guard: Guard
    # What the checkpoints' records say about the run.
    job: str | None = None
    facts: dict[str, Any] | None = None

    def build_logger(self, *args: Any, **kwargs: Any) -> Any:
        logger = super().build_logger(*args, **kwargs)
        # mmengine warns of deprecated calls that it makes itself.
        logger.addFilter(lambda record: 'will be deprecated in future' not in str(record.msg))
        return logger

    def setup_env(self, env_cfg: dict) -> None:
        keep_freed_memory()
        # Taken out, so that no saved config carries it into a later run.
        overwrite = bool(self.cfg.pop('overwrite', False))
        start = None if self.cfg.get('resume') else self.cfg.get('load_from')
        self.guard = Guard([Path(start)] if start else [], overwrite)
        if self.distributed and not is_distributed():
            join_ranks(env_cfg.get('dist_cfg', {}))
        super().setup_env(env_cfg)

    def register_hooks(self, *args: Any, **kwargs: Any) -> None:
        super().register_hooks(*args, **kwargs)
        self.register_hook(CheckpointGuard())

    def build_train_loop(self, loop: Any) -> Any:
        hold_out(self._train_dataloader, self._val_dataloader)
        return super().build_train_loop(loop)

    def build_val_loop(self, loop: Any) -> Any:
        return self._guarded(super().build_val_loop(loop))

    def build_test_loop(self, loop: Any) -> Any:
        return self._guarded(super().build_test_loop(loop))

    def _guarded(self, loop: Any) -> Any:
        for metric in loop.evaluator.metrics:
            if isinstance(metric, SceneMetric):
                metric.check_outputs(self.guard, scan_paths(loop.dataloader.dataset))
        return loop

    def wrap_model(self, model_wrapper_cfg: dict | None, model: torch.nn.Module) -> torch.nn.Module:
        prepare_determinism(model)
        if not self.distributed or torch.cuda.is_available() or model_wrapper_cfg:
            return super().wrap_model(model_wrapper_cfg, model)
        unused = self.cfg.get('find_unused_parameters', False)
        wrapped = MMDistributedDataParallel(
            module=model, broadcast_buffers=False, find_unused_parameters=unused
        )
        if self.cfg.get('sync_bn'):  # Afterwards, since the wrapper refuses such norms on the CPU.
            torch.nn.SyncBatchNorm.convert_sync_batchnorm(model)
        return wrapped

    def build_dataloader(self, dataloader: Any, *args: Any, **kwargs: Any) -> Any:
        dataset = dataloader.get('dataset') if isinstance(dataloader, dict) else None
        if not isinstance(dataset, dict):
            return super().build_dataloader(dataloader, *args, **kwargs)
        fit_crops_to_model(dataset, self.cfg.get('model') or {})
        advice = _HOW_TO_GET.get(dataset['type'], 'check data_root in the config')
        try:
            loader = super().build_dataloader(dataloader, *args, **kwargs)
        except FileNotFoundError as error:
            raise InputError(f'{error.filename}: not found; {advice}') from None
        if not len(loader.dataset):
            raise InputError(
                f'{dataset.get("ann_file") or dataset.get("ann_files")}: lists no scenes; {advice}'
            )
        stock = getattr(loader.dataset, 'METAINFO', {})
        maps_all_ids = 'seg_all_class_ids' in stock
        if maps_all_ids and list(stock['classes']) != list(loader.dataset.metainfo['classes']):
            raise InputError(
                f'{dataset["type"]} does not renumber its labels for a subset of its classes'
            )
        return loader

    def dump_config(self) -> None:
        if not (self.cfg.filename and is_main_process()):
            return
        source = Path(self.cfg.filename)
        copy = Path(self.work_dir, source.name)
        if copy.resolve() == source.resolve():
            return
        if not may_replace(self.guard, copy):  # No reason to stop: the log has the config too.
            self.logger.warning(f'{copy} is left as it is, and is not the config of this run')
            return
        with self.guard.writing(copy) as draft:
            self.cfg.dump(str(draft))

    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        if not is_main_process():
            return
        path = Path(out_dir, filename)
        with self.guard.writing(path, job=self.job, facts=self.facts) as draft:
            try:
                super().save_checkpoint(str(draft.parent), filename, *args, **kwargs)
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(path)) from None

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict:
        checkpoint = read_checkpoint(Path(filename))
        self.call_hook('after_load_checkpoint', checkpoint=checkpoint)
        model = self.model
        while is_model_wrapper(model) or hasattr(model, 'merge_preds'):
            model = model.module
        wanted = model.state_dict()
        given = {
            re.sub(r'^module\.', '', name): tensor
            for name, tensor in checkpoint['state_dict'].items()
        }
        fitting = {
            name: t for name, t in given.items() if name in wanted and wanted[name].shape == t.shape
        }
        unfit = sorted((wanted.keys() | given.keys()) - fitting.keys())
        if unfit and not (fitting and self.cfg.get('finetune') and not self._resume):
            raise InputError(
                f'{filename}: {len(unfit)} weights do not fit the model, such as {unfit[0]}; '
                'to train from the others, set finetune=True'
            )
        model.load_state_dict(fitting, strict=False)
        self._has_loaded = True
        self.logger.info(f'Loaded {len(fitting)} of {len(wanted)} weights from {filename}')
        return checkpoint
