"""tools/, checkpoints and mmdet3d's inference functions."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import cfsa_seg
from cfsa_seg import InputError
from cfsa_seg.model import export
from cfsa_seg.plugin import scripts

ROOT = Path(__file__).parents[2]
CONFIG = str(ROOT / 'configs' / 'cfsa_s3dis.py')
ROOM = 'data/s3dis/points/Area_5_office_1.bin'
pytestmark = pytest.mark.usefixtures('in_project')


def scores_of(checkpoint, work_dir, *arguments):
    scripts.test([CONFIG, str(checkpoint), '--work-dir', str(work_dir), *map(str, arguments)])
    return json.loads((work_dir / 'scores.json').read_text())


def launch(script, *arguments, **variables):
    with socket.socket() as free:
        free.bind(('127.0.0.1', 0))
        port = str(free.getsockname()[1])
    env = {**os.environ, 'PYTHON': sys.executable, 'PORT': port, 'MASTER_PORT': port, **variables}
    runner = 'bash' if script.endswith('.sh') else sys.executable
    subprocess.run(
        [runner, ROOT / 'tools' / script, *map(str, arguments)], env=env, check=True, timeout=400
    )


def test_the_model_learns_and_every_raw_point_is_scored(s3dis_run, tmp_path, brief):
    scores = scores_of(
        s3dis_run / 'epoch_2.pth', tmp_path, '--show-dir', tmp_path / 'shown', *brief()
    )
    assert np.sum(scores['matrix']) == 3 * 2500
    assert scores['oa'] > 0.5 and min(row['iou'] for row in scores['classes'][:2]) > 0.6
    assert len(list(tmp_path.glob('shown/Area_5_office_?.png'))) == 3
    augmented = scores_of(s3dis_run / 'epoch_2.pth', tmp_path, '--tta', *brief())
    assert augmented['matrix'] != scores['matrix'] and augmented['oa'] > 0.5


def test_all_interfaces_give_the_same_labels(s3dis_run, tmp_path):
    from mmdet3d.apis import LidarSeg3DInferencer, inference_segmentor, init_model

    config, checkpoint = str(s3dis_run / 'cfsa_s3dis.py'), s3dis_run / 'epoch_2.pth'
    export(checkpoint, tmp_path / 'm.safetensors')
    ours = cfsa_seg.load(tmp_path / 'm.safetensors').predict(ROOM, columns='x,y,z,red,green,blue')
    result, _ = inference_segmentor(init_model(config, str(checkpoint), 'cpu'), ROOM)
    assert result.pred_pts_seg.pts_semantic_mask.tolist() == ours.tolist()
    inferred = LidarSeg3DInferencer(config, str(checkpoint), 'cpu')({'points': ROOM})
    assert inferred['predictions'][0]['pts_semantic_mask'] == ours.tolist()


def test_resuming_runs_nothing_from_the_checkpoint(s3dis_run, tmp_path, brief):
    checkpoint = torch.load(s3dis_run / 'epoch_2.pth', weights_only=True)
    checkpoint['meta']['config'] = f'open({str(tmp_path / "ran")!r}, "w").close()'
    torch.save(checkpoint, tmp_path / 'start.pth')
    scripts.train(
        [
            CONFIG,
            '--work-dir',
            str(tmp_path),
            '--resume',
            str(tmp_path / 'start.pth'),
            '--amp',
            *brief(1, 3),
        ]
    )
    resumed = torch.load(tmp_path / 'epoch_3.pth', weights_only=True)
    assert resumed['meta']['iter'] == 301 and not (tmp_path / 'ran').exists()
    assert resumed['optimizer']['param_groups'][0]['lr'] == pytest.approx(0.01 * 0.95**3)


def test_mmengines_one_cycle_schedule_resumes(tmp_path, brief):
    config = tmp_path / 'config.py'
    config.write_text(
        f'_base_ = {CONFIG!r}\nparam_scheduler = '
        "[dict(type='OneCycleLR', eta_max=0.01, total_steps=9, end=9, by_epoch=False)]"
    )
    for epochs in (1, 2):
        scripts.train(
            [
                str(config),
                '--work-dir',
                str(tmp_path),
                '--resume',
                *brief(1, epochs),
                'default_hooks.checkpoint.max_keep_ckpts=1',
            ]
        )
    assert [path.name for path in tmp_path.glob('*.pth')] == ['epoch_2.pth']
    assert (
        torch.load(tmp_path / 'epoch_2.pth', weights_only=True)['param_schedulers'][0]['last_step']
        == 2
    )


def test_weights_that_do_not_fit_need_finetune(s3dis_run, tmp_path, brief):
    command = [str(ROOT / 'configs' / 'cfsa_scannet.py'), '--work-dir', str(tmp_path), *brief()]
    command.append(f'load_from={s3dis_run / "epoch_2.pth"}')
    with pytest.raises(InputError, match='2 weights do not fit'):
        scripts.train(command)
    assert scripts.train([*command, 'finetune=True']) == 0


def test_divergence_leaves_the_last_good_checkpoint(s3dis_run, tmp_path, brief):
    shutil.copy(s3dis_run / 'epoch_2.pth', tmp_path)
    command = [
        CONFIG,
        '--work-dir',
        str(tmp_path),
        '--resume',
        str(tmp_path / 'epoch_2.pth'),
        *brief(1, 3),
    ]
    with pytest.raises(InputError, match='diverged'):
        scripts.train([*command, 'model.decode_head.loss_decode.loss_weight=inf'])
    assert [path.name for path in tmp_path.rglob('*.pth')] == ['epoch_2.pth']


def test_two_ranks_train_resume_and_score_as_one(s3dis_run, tmp_path, brief):
    shutil.copy(s3dis_run / 'epoch_2.pth', tmp_path)
    (tmp_path / 'last_checkpoint').write_text(str(tmp_path / 'epoch_2.pth'))
    launch(
        'dist_train.sh',
        CONFIG,
        2,
        '--work-dir',
        tmp_path,
        '--resume',
        *brief(4, 3),
        f'val_evaluator.out_file={tmp_path}/val.json',
        'train_dataloader.num_workers=1',
    )
    assert torch.load(tmp_path / 'epoch_3.pth', weights_only=True)['meta']['iter'] == 302
    launch(
        'dist_test.sh',
        CONFIG,
        tmp_path / 'epoch_3.pth',
        2,
        '--work-dir',
        tmp_path / 'two',
        *brief(),
        'test_dataloader.num_workers=1',
    )
    two = json.loads((tmp_path / 'two' / 'scores.json').read_text())
    assert two == json.loads((tmp_path / 'val.json').read_text())
    assert two['matrix'] == scores_of(tmp_path / 'epoch_3.pth', tmp_path, *brief())['matrix']


def test_slurm_ranks_write_one_submission(tmp_path, brief):
    """With a stand-in for srun that starts two tasks on this machine."""
    (tmp_path / 'srun').write_text(
        '#!/bin/bash\nwhile [ "$1" != "$PYTHON" ]; do shift; done\n'
        'export SLURM_NTASKS=2 SLURM_JOB_ID=1 SLURM_STEP_ID=0 MASTER_ADDR=127.0.0.1\n'
        'SLURM_PROCID=1 "$@" & SLURM_PROCID=0 "$@" && wait $!\n'
    )
    (tmp_path / 'srun').chmod(0o755)
    config = str(ROOT / 'configs' / 'cfsa_semantickitti.py')
    scripts.train([config, '--work-dir', str(tmp_path), *brief()])
    launch(
        'slurm_test.sh', 'cpu', 'job', config, tmp_path / 'epoch_1.pth',
        '--work-dir', tmp_path, '--cfg-options',
        'test_dataloader.dataset.ann_file=semantickitti_infos_test.pkl',
        f'test_evaluator.submission_prefix={tmp_path}/upload',
        PATH=f'{tmp_path}:{os.environ["PATH"]}', GPUS='2', GPUS_PER_NODE='0',
    )  # fmt: skip
    shutil.unpack_archive(tmp_path / 'upload.zip', tmp_path / 'unpacked')
    assert [path.stat().st_size for path in tmp_path.glob('unpacked/**/*.label')] == [4 * 2500] * 3


def test_spawned_loader_workers(tmp_path, brief):
    options = ['env_cfg.mp_cfg.mp_start_method=spawn', 'train_dataloader.num_workers=1']
    launch('train.py', CONFIG, '--work-dir', tmp_path, *brief(), *options)
    assert (tmp_path / 'epoch_1.pth').exists()


def test_six_folds_add_their_matrices(tmp_path, brief, monkeypatch):
    import runpy

    def in_this_process(command, env):  # Twelve imports of mmdet3d would take a minute.
        monkeypatch.setenv('S3DIS_TEST_AREA', env['S3DIS_TEST_AREA'])
        return getattr(scripts, command[1].stem)(list(map(str, command[2:])))

    main = runpy.run_path(str(ROOT / 'tools' / 'six_fold.py'))['main']
    monkeypatch.setattr(sys, 'argv', ['', CONFIG, '--work-dir', str(tmp_path), *brief()])
    monkeypatch.setattr(subprocess, 'call', in_this_process)
    assert main() == 0
    truth = np.concatenate(
        [np.fromfile(path, 'i8') for path in Path('data/s3dis/semantic_mask').glob('*.bin')]
    )
    assert (
        np.sum(json.loads((tmp_path / 'scores.json').read_text())['matrix'], 1).tolist()
        == np.bincount(truth).tolist()
    )
