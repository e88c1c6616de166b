"""Every shipped config through the real Runner, and the leaderboard files."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.config import Config
from mmengine.hooks import Hook

from cfsa_seg import InputError
from cfsa_seg.plugin import scripts
from cfsa_seg.synthetic import room

CONFIGS = Path(__file__).parents[2] / 'configs'
SHIPPED = sorted(
    str(path.relative_to(CONFIGS))
    for path in CONFIGS.rglob('*.py')
    if '_base_' not in path.parts and path.stem != 'airborne'  # See airborne/test_build.py.
)
SPLITS = ('train', 'val', 'test')
pytestmark = pytest.mark.usefixtures('in_project')


def small_runner(name, work_dir, **options):
    config = Config.fromfile(CONFIGS / name)
    for step in config.train_dataloader.dataset.pipeline:
        if step.type == 'SampleCrop':
            step.crop_points = 1100
    config.train_dataloader.update(batch_size=2, num_workers=0)
    config.merge_from_dict({
        'work_dir': str(work_dir), 'log_level': 'ERROR', 'train_cfg.max_epochs': 1,
        'default_hooks.checkpoint': None,
        'train_dataloader.sampler.num_samples': 2, **options,
    })  # fmt: skip
    return scripts.build_runner(config)


def train_and_check_scores(runner):
    """Train, and recompute the validation scores from the labels that the model gave."""
    truth, predicted = [], []

    class Collect(Hook):
        def after_val_iter(self, runner, batch_idx, data_batch, outputs):
            for sample in outputs:
                truth.append(sample.eval_ann_info['pts_semantic_mask'])
                predicted.append(sample.pred_pts_seg.pts_semantic_mask.numpy())

    runner.register_hook(Collect())
    runner.train()
    classes = len(runner.val_dataloader.dataset.metainfo['classes'])
    assert [len(labels) for labels in predicted] == [2500] * len(runner.val_dataloader.dataset)
    truth, predicted = np.concatenate(truth), np.concatenate(predicted)
    truth, predicted = truth[truth < classes], predicted[truth < classes]
    ious = [
        np.sum((truth == label) & (predicted == label))
        / np.sum((truth == label) | (predicted == label))
        for label in np.union1d(truth, predicted)
    ]
    assert runner.message_hub.get_scalar('val/miou').current() == pytest.approx(np.mean(ious))


@pytest.mark.parametrize('name', SHIPPED)
def test_it_trains_and_predicts(name, tmp_path):
    runner = small_runner(name, tmp_path)
    train_and_check_scores(runner)
    trained = runner.optim_wrapper.optimizer.state
    assert all(trained[p]['exp_avg'].isfinite().all() for p in runner.model.parameters())
    assert any(trained[p]['exp_avg'].any() for p in runner.model.backbone.parameters())
    assert bool(list(tmp_path.rglob('events.out.tfevents*'))) == ('lasermix' in name)


def test_the_parts_work_in_the_stock_segmentor(tmp_path):
    options = {'model.type': 'EncoderDecoder3D', 'model.test_cfg.mode': 'whole'}
    runner = small_runner('cfsa_s3dis.py', tmp_path, **options)
    train_and_check_scores(runner)
    assert type(runner.model).__name__ == 'EncoderDecoder3D'


@pytest.mark.parametrize('name', ['cfsa_s3dis.py', 'cfsa_semantickitti.py', 'cfsa_semantic3d.py'])
def test_scores_equal_the_stock_metrics(name, tmp_path):
    both = [{'type': 'SceneMetric'}, {'type': 'SegMetric', 'prefix': 'stock'}]
    scores = small_runner(name, tmp_path, test_evaluator=both).test()
    stock = {
        key.removeprefix('stock/'): value
        for key, value in scores.items()
        if key.startswith('stock/')
    }
    assert len(stock) > 10
    assert stock == pytest.approx({key: scores[key] for key in stock}, nan_ok=True)


@pytest.mark.parametrize(
    ('name', 'split', 'entries', 'ids'),
    [
        (
            'semantickitti', 'test',
            [f'sequences/{s}/predictions/00000{n}.label' for s, n in ((11, 0), (11, 1), (12, 0))],
            {10, 11, 15, 18, 20, 30, 31, 32, 40, 44, 48, 49, 50, 51, 70, 71, 72, 80, 81},
        ),
        ('semantic3d', 'reduced8', ['sg27_10-reduced.labels'], set(range(1, 9))),
        ('semantic3d', 'semantic8', ['birdfountain1.labels'], set(range(1, 9))),
        ('scannet', 'test', ['scene0702_00.txt'], {*range(1, 13), 14, 16, 24, 28, 33, 34, 36, 39}),
    ],
)  # fmt: skip
def test_unlabelled_scans_give_a_submission_and_no_score(name, split, entries, ids, tmp_path):
    options = {'test_dataloader.dataset.ann_file': f'{name}_infos_{split}.pkl'}
    with pytest.raises(InputError, match='submission_prefix'):
        small_runner(f'cfsa_{name}.py', tmp_path, **options).test()
    options['test_evaluator.submission_prefix'] = str(tmp_path / 'upload')
    if name == 'semantickitti':
        options['test_evaluator.description.name'] = 'Ours'
        entries = [*entries, 'description.txt']
    (tmp_path / 'upload.zip').write_text('mine')
    with pytest.raises(InputError, match=r'upload\.zip: exists'):
        small_runner(f'cfsa_{name}.py', tmp_path, **options).test()
    assert not (tmp_path / 'upload').exists()
    assert small_runner(f'cfsa_{name}.py', tmp_path, **options, overwrite=True).test() == {}
    with zipfile.ZipFile(tmp_path / 'upload.zip') as archive:
        assert [entry for entry in archive.namelist() if not entry.endswith('/')] == entries
        data = archive.read(entries[0])
        if name == 'semantickitti':
            assert archive.read('description.txt') == b'name: Ours\npdf url: \ncode url: \n'
    labels = np.frombuffer(data, '<u4') if name == 'semantickitti' else np.array(data.split(), int)
    assert len(labels) == 2500 and set(labels) <= ids


@pytest.mark.parametrize(
    ('name', 'folder', 'trained_on', 'fifth'),
    [
        ('dales', 'dales_las', ['5080_54435', '5190_54400'], 'power lines'),
        ('dales', 'DALESObjects', ['5080_54435_new', '5190_54400_new'], 'power lines'),
        ('toronto3d', 'Toronto_3D', ['L001', 'L003', 'L004'], 'utility line'),
    ],
)
def test_the_benchmarks_with_wires_keep_their_splits_and_codes(
    name, folder, trained_on, fifth, tmp_path
):
    options = {f'{split}_dataloader.dataset.data_root': f'data/{folder}' for split in SPLITS}
    options['test_evaluator.out_file'] = str(tmp_path / 'scores.json')
    runner = small_runner(f'randla_{name}.py', tmp_path, **options)
    assert [path.stem for path in runner.train_loop.dataloader.dataset.files] == trained_on
    runner.test()
    scores = json.loads((tmp_path / 'scores.json').read_text())
    # Code 0 is not scored, and 7 is a class here, though it is noise in ASPRS's codes.
    truth = np.bincount(room(2, 2500).labels % 9, minlength=9)[1:]
    assert truth[6] and np.sum(scores['matrix'], 1).tolist() == truth.tolist()
    assert scores['classes'][4]['name'] == fifth


def test_a_scene_past_the_memory_limit_scores_the_same(tmp_path, monkeypatch):
    runner = small_runner('cfsa_semantic3d.py', tmp_path)
    whole = runner.test()
    monkeypatch.setattr('cfsa_seg.plugin.segmentor._IN_MEMORY_POINTS', 10)
    assert runner.test() == pytest.approx(whole, nan_ok=True)


def test_vote_head_reads_the_backbone():
    from mmdet3d.models import VoteHead
    from mmdet3d.registry import MODELS

    points = torch.rand(2, 1024, 6)
    xyz, features, indices = VoteHead._extract_input(
        None, MODELS.build({'type': 'CFSABackbone'})(points)
    )
    assert features.shape == (2, 128, 64)
    torch.testing.assert_close(xyz, points[..., :3].gather(1, indices[..., None].expand(-1, -1, 3)))


def test_missing_data_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(
        InputError, match=r'Area_1\.pkl: not found; download .*create_data\.py s3dis'
    ):
        small_runner('cfsa_s3dis.py', tmp_path).train()


def test_a_class_subset_that_would_shift_the_labels_is_refused(tmp_path):
    subset = {'train_dataloader.dataset.metainfo.classes': ['wall', 'door']}
    with pytest.raises(InputError, match='subset'):
        small_runner('cfsa_s3dis.py', tmp_path, **subset).train()


def test_training_and_testing_on_different_grids_is_refused(tmp_path):
    with pytest.raises(InputError, match=r'unlike model\.test_cfg'):
        small_runner('cfsa_s3dis.py', tmp_path, **{'model.test_cfg.grid': 0.1}).train()
