"""`tools/train.py` and `tools/test.py`, with mmdet3d's arguments."""

import argparse
import json
import os
from collections.abc import Sequence
from pathlib import Path

import torch
from mmdet3d.registry import RUNNERS
from mmdet3d.utils import replace_ceph_backend
from mmengine.config import Config, ConfigDict, DictAction
from mmengine.runner import Runner

from ..cli.options import add_overwrite_option
from ..errors import InputError


def read_plain_config(path: Path) -> Config:
    """A config as JSON would hold it: no two parts are one object, and it has no file."""
    return Config(json.loads(json.dumps(Config.fromfile(path).to_dict())))


def build_runner(config: Config) -> Runner:
    config.setdefault('runner_type', 'mmdet3d.CFSARunner')
    return RUNNERS.build(config)


def train(argv: Sequence[str] | None = None) -> int:
    parser = _parser('Train a model.')
    parser.add_argument(
        '--amp', action='store_true', help='mixed precision: float16 on a GPU, bfloat16 on the CPU'
    )
    parser.add_argument(
        '--sync_bn',
        choices=['none', 'torch', 'mmcv'],
        default='none',
        help='share batch statistics among GPUs',
    )
    parser.add_argument(
        '--auto-scale-lr',
        action='store_true',
        help='scale the learning rate with the total batch size',
    )
    parser.add_argument(
        '--resume',
        nargs='?',
        const='auto',
        help='go on from this checkpoint, or the latest in the work folder',
    )
    args = parser.parse_args(argv)
    config = _config(args)
    if args.amp:
        config.optim_wrapper.type = (
            'AmpOptimWrapper' if torch.cuda.is_available() else 'CpuAmpOptimWrapper'
        )
    if args.sync_bn != 'none':
        config.sync_bn = args.sync_bn
    if args.auto_scale_lr:
        if 'base_batch_size' not in config.get('auto_scale_lr', {}):
            raise InputError(f'{args.config}: --auto-scale-lr needs auto_scale_lr.base_batch_size')
        config.auto_scale_lr.enable = True
    if args.resume:
        config.resume, config.load_from = True, None if args.resume == 'auto' else args.resume
    build_runner(config).train()
    return 0


def test(argv: Sequence[str] | None = None) -> int:
    parser = _parser('Score a checkpoint on every raw point, or write a submission.')
    parser.add_argument('checkpoint', help='a checkpoint or a model file')
    parser.add_argument('--show-dir', help='save a picture of each scene here')
    parser.add_argument('--show', action='store_true', help='the same, into WORK_DIR/pictures')
    parser.add_argument('--tta', action='store_true', help="average over the config's tta_pipeline")
    for unused in ('--task', '--score-thr', '--wait-time'):
        parser.add_argument(unused, help="accepted for mmdet3d's command lines; has no effect")
    args = parser.parse_args(argv)
    config = _config(args)
    config.load_from, config.resume, config.finetune = args.checkpoint, False, False
    if args.show or args.show_dir:
        folder = args.show_dir or os.path.join(config.work_dir, 'pictures')
        config.default_hooks.visualization = {'type': 'PictureHook', 'test_out_dir': folder}
    if args.tta:
        if 'tta_pipeline' not in config:
            raise InputError(
                f'{args.config}: has no tta_pipeline; set model.test_cfg.votes instead'
            )
        config.test_dataloader.dataset.pipeline = config.tta_pipeline
        config.model = ConfigDict(**config.tta_model, module=config.model)
    if isinstance(config.test_evaluator, dict) and config.test_evaluator['type'] == 'SceneMetric':
        config.test_evaluator.setdefault('out_file', os.path.join(config.work_dir, 'scores.json'))
    build_runner(config).test()
    return 0


def _parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument('config', help='the config file')
    parser.add_argument('--work-dir', help='for logs and checkpoints (default: work_dirs/CONFIG)')
    parser.add_argument(
        '--cfg-options',
        nargs='+',
        action=DictAction,
        default={},
        help='settings to override, as key=value',
    )
    parser.add_argument(
        '--ceph', action='store_true', help="read data through mmdet3d's Ceph backend"
    )
    add_overwrite_option(parser)
    parser.add_argument('--launcher', choices=['none', 'pytorch', 'slurm', 'mpi'], default='none')
    parser.add_argument('--local_rank', '--local-rank', type=int, default=0)
    return parser


def _config(args: argparse.Namespace) -> Config:
    os.environ.setdefault('LOCAL_RANK', str(args.local_rank))
    if not os.path.isfile(args.config):
        raise InputError(f'{args.config}: no such config')
    config = Config.fromfile(args.config)
    if args.ceph:
        config = replace_ceph_backend(config)
    if 'data_root' in args.cfg_options:  # The config has already copied its own into the loaders.
        for split in ('train', 'val', 'test'):
            if loader := config.get(f'{split}_dataloader'):
                loader.dataset.data_root = args.cfg_options['data_root']
    config.merge_from_dict(args.cfg_options)
    config.launcher = args.launcher
    if args.overwrite:
        config.overwrite = True
    config.work_dir = (
        args.work_dir or config.get('work_dir') or os.path.join('work_dirs', Path(args.config).stem)
    )
    return config
