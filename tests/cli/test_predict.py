import os
import shutil
import subprocess
import sys
from pathlib import Path

import laspy
import numpy as np
import pytest

import cfsa_seg
from cfsa_seg.cli import main
from cfsa_seg.io import Cloud, write_las
from cfsa_seg.synthetic import corridor

CLOUD = corridor(51, (120, 60), 4, 1, 'village')


@pytest.fixture
def predict(model_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: main(['predict', '--model', str(model_path), *map(str, arguments)])


@pytest.fixture
def tiles(tmp_path):
    """Eight strips of one survey, and the rows of each."""
    strip = ((CLOUD.xyz[:, 0] - CLOUD.xyz[:, 0].min()) / np.ptp(CLOUD.xyz[:, 0]) * 7.999).astype(
        int
    )
    for i in range(8):
        write_las(tmp_path / 'tiles' / f'{i}.las', Cloud(CLOUD.xyz[strip == i], {}, None))
    return [np.flatnonzero(strip == i) for i in range(8)]


def classes(path):
    return np.array(laspy.read(path).classification)


def test_only_the_classes_change(predict, model_path, tmp_path):
    write_las(source := tmp_path / 'in.laz', CLOUD)
    assert predict(source, '-o', 'new/out.laz', '--confidence') == 0
    before, after = laspy.read(source), laspy.read('new/out.laz')
    for name in set(before.point_format.dimension_names) - {'classification'}:
        assert (np.array(before[name]) == np.array(after[name])).all()
    assert set(after.classification) == {1, 2, 14, 65} and after.confidence.min() >= 0.25
    assert (classes('new/out.laz') == cfsa_seg.load(model_path).predict(before.xyz)).all()
    assert sorted(os.listdir('new')) == ['.cfsa-seg', 'out.laz']


def test_it_needs_no_model(tmp_path):
    write_las(source := tmp_path / 'in.laz', CLOUD)
    assert main(['predict', str(source), '-o', str(tmp_path / 'out.laz')]) == 0
    assert (classes(tmp_path / 'out.laz')[CLOUD.labels == 2] == 2).mean() > 0.9


def test_a_row_without_a_position_stays_in_line(predict, capsys):
    np.savetxt('in.xyz', np.insert(CLOUD.xyz[:300], 5, np.nan, 0))
    assert predict('in.xyz', '-o', 'out.xyz') == 0
    assert np.flatnonzero(np.loadtxt('out.xyz')[:, 3] == 0).tolist() == [5]
    assert '301 points, 1 without a position' in capsys.readouterr().out


def test_adjacent_files_give_context(predict, tiles, tmp_path):
    write_las(tmp_path / 'whole.las', Cloud(CLOUD.xyz, {}, None))
    assert predict('whole.las', '-o', 'whole_out.las') == predict('tiles', '-o', 'together') == 0
    for i in range(8):
        assert predict(f'tiles/{i}.las', '-o', f'alone/{i}.las') == 0
    whole = classes('whole_out.las')
    together, alone = (
        sum((classes(f'{folder}/{i}.las') != whole[rows]).sum() for i, rows in enumerate(tiles))
        for folder in ('together', 'alone')
    )
    assert together < alone


def test_scans_of_the_same_place_do_not_mix(predict, tmp_path):
    write_las(tmp_path / 'in' / 'a.las', Cloud(CLOUD.xyz[::2], {}, None))
    write_las(tmp_path / 'in' / 'b.las', Cloud(CLOUD.xyz[1::2] + [0, 0, 3], {}, None))
    assert predict('in', '-o', 'out') == predict('in/a.las', '-o', 'a.las') == 0
    assert (classes('out/a.las') == classes('a.las')).all()


def test_a_rerun_does_only_what_is_stale(predict, tiles, capsys, model_path):
    def skipped(*arguments):
        assert predict('tiles', '-o', 'tiles/out', *arguments) == 0
        return capsys.readouterr().out.count('already done')

    write_las(Path('tiles/far.las'), Cloud(CLOUD.xyz[:500] + [5000, 0, 0], {}, None))
    assert (skipped(), skipped()) == (0, 9)
    os.remove('tiles/out/3.las')
    assert skipped() == 8
    os.utime('tiles/0.las')
    os.chmod('tiles/out/1.las', 0o444)
    assert skipped() == 9
    os.chmod('tiles/out/1.las', 0o644)
    edited = laspy.read('tiles/0.las')
    edited.Z[0] += 1
    edited.write('tiles/0.las')
    assert 1 < skipped() < 8  # Its neighbours took context from it.
    assert skipped('--model', shutil.copy(model_path, 'copy.safetensors')) == 9
    assert skipped('--model', cfsa_seg.AIRBORNE_MODEL) == 0


def test_a_bad_file_is_reported_and_the_rest_done(predict, tiles, capsys):
    os.truncate('tiles/2.las', 2000)
    assert predict('tiles', '-o', 'out') == 1
    assert len([name for name in os.listdir('out') if name.endswith('.las')]) == 7
    (line,) = capsys.readouterr().err.splitlines()
    assert '2.las' in line


@pytest.mark.parametrize(
    'arguments',
    [
        ('tiles', '-o', 'tiles'),
        ('tiles/0.las', '-o', 'link.las'),
        ('tiles/0.las', 'other/1.las', 'tiles/1.las', '-o', 'out'),
        ('other/1.las', 'tiles/0.las', '-o', 'tiles'),
    ],
)
def test_no_input_or_output_is_overwritten(predict, tiles, tmp_path, arguments, capsys):
    os.link('tiles/0.las', 'link.las')
    shutil.copytree('tiles', 'other')
    before = {path: path.read_bytes() for path in tmp_path.rglob('*.las')}
    assert predict(*arguments, '--overwrite') == 1
    assert {path: path.read_bytes() for path in tmp_path.rglob('*.las')} == before
    assert len(capsys.readouterr().err.splitlines()) == 1


def test_a_code_that_the_point_format_cannot_hold(predict, capsys):
    las = laspy.create(point_format=1, file_version='1.2')
    las.xyz = CLOUD.xyz[:100]
    las.write('old.las')
    assert predict('old.las', '-o', 'out.las') == 1
    assert 'not 65' in capsys.readouterr().err and not os.path.exists('out.las')


def test_ranks_share_the_files_and_finish_before_one_fails(tiles, tmp_path, model_path):
    for i in (0, 2, 4, 6):  # Rank 0 has only these, so it is done long before rank 1.
        os.truncate(tmp_path / 'tiles' / f'{i}.las', 2000)
    command = [sys.executable, '-m', 'torch.distributed.run', '--standalone']
    command += ['--local-addr=127.0.0.1', '--nproc_per_node=2', '-m', 'cfsa_seg.cli']
    command += ['predict', 'tiles', '-o', 'out', '--model', model_path]
    done = subprocess.run(command, cwd=tmp_path, text=True, capture_output=True)
    assert done.returncode == 1
    assert [done.stdout.count(f'out/{i}.las') for i in range(8)] == [0, 1] * 4
    assert 'Rank 1 of 2 had only its share, 4 of 8 files: 4 done' in done.stdout
    assert not (tmp_path / 'out' / '.cfsa-seg' / 'scratch').exists()


@pytest.mark.parametrize(
    ('variables', 'given', 'written'),
    [
        ('PROCID=0', 'tiles', '01234567'),  # A batch script.
        ('PROCID=0 STEP_ID=4294967290 STEP_NUM_TASKS=1', 'tiles', '01234567'),  # salloc's shell.
        ('PROCID=2 STEP_ID=0', 'tiles', '26'),
        ('PROCID=2 STEP_ID=0', 'tiles/5.las', '5'),
    ],
)
def test_under_slurm(predict, tiles, tmp_path, monkeypatch, capsys, variables, given, written):
    for variable in f'JOB_ID=9 NTASKS=4 {variables}'.split():
        monkeypatch.setenv(*f'SLURM_{variable}'.split('='))
    assert predict(given, '-o', 'out') == 0
    assert sorted(path.stem for path in tmp_path.glob('out/*.las')) == list(written)
    assert ('only its share, 2 of 8 files' in capsys.readouterr().out) == (written == '26')
