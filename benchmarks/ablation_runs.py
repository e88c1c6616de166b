"""One training run of `ablations.py`: the recipe with one network, on one of two samples."""

import json
import math
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from mmengine.config import Config

from cfsa_seg.plugin import loops
from cfsa_seg.plugin.scripts import build_runner
from cfsa_seg.prepare import prepare_semantickitti

CONFIGS = Path(__file__).parents[1] / 'configs'
BATCH, CROP_POINTS = 2, 8192
_MOST_STEPS = 100_000

# The dense files in which the codes 2 to 6 all have their standard meaning.
_TRAIN = (
    'ign/train/c*.laz', 'ign/train/[fpv]*.laz', 'world/train/france_[bfp]*.laz',
    'world/train/switzerland_*.laz', 'world/train/new_zealand_*.laz',
)  # fmt: skip
_VAL = ('ign/val/*.laz', 'world/val/france_*.laz', 'world/val/usa_arizona_*.laz')


def _airborne(data: Path, work: Path) -> Config:
    config = Config.fromfile(CONFIGS / 'recipe_folder.py')
    classes = {'classes': ['ground', 'vegetation', 'building'], 'codes': [2, 5, 6]}
    for loader, patterns in ((config.train_dataloader, _TRAIN), (config.val_dataloader, _VAL)):
        paths = sorted(str(path) for pattern in patterns for path in data.glob(pattern))
        loader.dataset.update(data_root='', paths=paths, metainfo=classes, merged=[(3, 1), (4, 1)])
    config.model = Config.fromfile(CONFIGS / '_base_' / 'models' / 'recipe.py').model
    config.model.decode_head.num_classes = 3
    config.model.test_cfg = {'grid': 0.5, 'fields': []}
    return config


def _vehicle(data: Path, work: Path) -> Config:
    config, prepared = Config.fromfile(CONFIGS / 'recipe_semantickitti.py'), work / 'semantickitti'
    if not prepared.exists():
        prepare_semantickitti(data / 'semantickitti', prepared)
    for loader in (config.train_dataloader, config.val_dataloader):
        loader.dataset.data_root = str(prepared)
    return config


SAMPLES = {'airborne': _airborne, 'vehicle': _vehicle}


def train_and_score(
    data: Path, work: Path, sample: str, changes: dict, budget: str, seed: int
) -> dict[str, float]:
    """`budget` is a number of steps or of processor seconds, as in '900 steps' or '300 s'."""
    config, (amount, unit) = SAMPLES[sample](data, work), budget.split()
    config.train_dataloader.dataset.pipeline[0].cache_dir = str(work / 'cache')
    steps, seconds = (int(amount), math.inf) if unit == 'steps' else (_MOST_STEPS, float(amount))
    with tempfile.TemporaryDirectory() as folder:
        scores = Path(folder, 'scores.json')
        config.merge_from_dict({
            'work_dir': folder, 'log_level': 'ERROR', 'randomness.seed': seed,
            'default_hooks.checkpoint': None, 'model.test_cfg.crop_points': CROP_POINTS,
            'train_cfg.max_epochs': 1, 'train_cfg.seconds': seconds, 'train_cfg.fixed_norms': 0.25,
            'train_dataloader.num_workers': 0, 'train_dataloader.batch_size': BATCH,
            'train_dataloader.sampler.num_samples': BATCH * steps,
            'val_evaluator.out_file': str(scores), **changes,
        })  # fmt: skip
        runner = build_runner(config)
        # Other work on the machine hardly changes processor time.
        with mock.patch.object(loops, 'time', SimpleNamespace(monotonic=time.process_time)):
            runner.train()
        return {
            'miou': round(100 * json.loads(scores.read_text())['miou'], 2),
            'steps': runner.iter,
            'seconds': round(runner.message_hub.get_info('trained_seconds')),
        }
