import json
import shutil

import numpy as np
import pytest
import torch

import cfsa_seg
from cfsa_seg.cli import main
from cfsa_seg.io import Cloud, write_las
from cfsa_seg.synthetic import room


def run(*arguments):
    return main(list(map(str, arguments)))


@pytest.fixture
def rooms(tmp_path):
    write_las(tmp_path / 'rooms' / 'a.las', room(0, 9000))
    return tmp_path / 'rooms'


def test_it_learns_and_keeps_the_codes(trained_run, model_path):
    spec = cfsa_seg.load(model_path).spec
    assert spec.codes == [1, 2, 14, 65] and 0.3 <= spec.grid <= 0.8
    other, ground, wire, _ = json.loads((trained_run / 'scores.json').read_text())['classes']
    assert ground['iou'] > 0.85 and other['iou'] > 0.6 and wire['iou'] > 0.5


def test_the_saved_config_tests_as_predict_does(trained_run, model_path, tmp_path, capsys):
    from cfsa_seg.plugin import scripts

    scripts.test([str(trained_run / 'config.json'), str(model_path), '--work-dir', str(tmp_path)])
    tested = json.loads((tmp_path / 'scores.json').read_text())
    assert tested['classes'][3]['name'] == "roof {{ fileDirname }} '$x$"
    truth = trained_run.parent / 'val' / '0.laz'
    assert run('predict', truth, '-o', tmp_path / 'out.laz', '--model', model_path) == 0
    capsys.readouterr()
    assert (
        run(
            'score',
            tmp_path / 'out.laz',
            truth,
            '--json',
            '--merge=1,4,5',
            '--merge=2,3',
            '--ignore=7,15',
        )
        == 0
    )
    assert json.loads(capsys.readouterr().out)['miou'] == tested['miou']


def test_export(trained_run, model_path, tmp_path):
    assert run('export', trained_run / 'epoch_1.pth', '-o', tmp_path / 'm.safetensors') == 0
    assert (tmp_path / 'm.safetensors').read_bytes() == model_path.read_bytes()


def test_a_checkpoint_that_would_run_code_is_not_opened(tmp_path, capsys):
    class Trap:
        def __reduce__(self):
            return shutil.copy, (__file__, str(tmp_path / 'ran'))

    torch.save({'state_dict': {}, 'meta': Trap()}, tmp_path / 'trap.pth')
    assert run('export', tmp_path / 'trap.pth', '-o', tmp_path / 'm.safetensors') == 1
    assert 'plain data' in capsys.readouterr().err and not (tmp_path / 'ran').exists()


def test_starting_from_a_model_with_other_classes(model_path, rooms, tmp_path):
    assert (
        run('train', rooms, '-o', tmp_path / 'run', '--steps=1', '--init', model_path, '--grid=0.1')
        == 0
    )
    old, new = cfsa_seg.load(model_path), cfsa_seg.load(tmp_path / 'run' / 'model.safetensors')
    assert len(new.spec.codes) > 4 and new.spec.fields == []
    torch.testing.assert_close(
        *(m.network.backbone.stem.linear.weight for m in (old, new)), atol=0.02, rtol=0
    )


def test_a_time_limit_a_rerun_and_another_run_in_the_folder(rooms, tmp_path, capsys):
    command = ['train', rooms, '-o', tmp_path / 'run', '--time=1s', '--either=2=2,4']
    assert run(*command) == 0
    assert 'fields: xyz, red, green, blue' in capsys.readouterr().out
    model = (tmp_path / 'run' / 'model.safetensors').read_bytes()
    assert run(*command) == 0 and run(*command, '--ignore=0') == 1
    assert (tmp_path / 'run' / 'model.safetensors').read_bytes() == model


def test_one_class_is_refused(tmp_path, capsys):
    write_las(
        tmp_path / 'raw.las', Cloud(room(0, 500).xyz, {}, np.zeros(len(room(0, 500).xyz), int))
    )
    assert run('train', tmp_path / 'raw.las', '-o', tmp_path / 'run') == 1
    assert 'needs 2 to 255 classes' in capsys.readouterr().err


def test_demo(tmp_path, capsys):
    assert run('demo', '-o', tmp_path, '--seconds=1') == 0
    assert 'mIoU' in capsys.readouterr().out
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        '.cfsa-seg',
        'corridor.png',
        'model.safetensors',
        'room.png',
    ]
