"""Which files, points, classes and fields are learnt and scored."""

import json
import shutil
from pathlib import Path

import laspy
import numpy as np
import pytest

import cfsa_seg
from cfsa_seg import InputError
from cfsa_seg.classes import ClassChoices
from cfsa_seg.cli import main
from cfsa_seg.fields import FieldSet
from cfsa_seg.io import UNLABELLED
from cfsa_seg.plugin.scripts import build_runner
from cfsa_seg.training.choices import Choices
from cfsa_seg.training.config import make_config
from cfsa_seg.training.data import examine


def labels_fed(*inputs, val=(), **classes):
    """The class codes, and how many points of each label the network gets from each file."""
    choices = Choices([*map(Path, inputs)], classes=ClassChoices(**classes))
    data = examine(choices, val)
    config = make_config(choices, data, val)
    config.update(work_dir='run', log_level='ERROR', experiment_name=Path.cwd().name)
    dataset, fed = build_runner(config).train_dataloader.dataset, {}
    for index in range(len(dataset)):
        source = dataset.get_data_info(index)['source']
        [points] = source.chunks(FieldSet(), with_labels=True)
        labels = points.labels[points.usable]
        fed[source.path.name] = np.bincount(labels).tolist()
    return data.classes.codes, fed


def test_the_python_call_gives_the_commands_model(write):
    write('tiles/a.las', [2, 3, 4, 7])
    options = ['--steps=2', '--merge=4,3', '--ignore=7', '--name=4=bush', '--seed=5', '--grid=1']
    assert main(['train', 'tiles', '-o', 'command', *options]) == 0
    arguments = {'steps': 2, 'merge': [(4, 3)], 'ignore': {7}, 'names': {4: 'bush'}, 'grid': 1}
    trained = cfsa_seg.train('tiles', 'python', seed=5, **arguments)
    assert (trained.steps, trained.scores) == (2, None)
    assert trained.model.read_bytes() == Path('command/model.safetensors').read_bytes()
    assert cfsa_seg.load(trained.model).spec.names == ['ground', 'bush']
    assert cfsa_seg.train(['tiles'], 'command', seed=5, **arguments).steps == 0


@pytest.mark.parametrize('wrong', [{'steps': 0}, {'grid': np.inf}, {'seconds': -1}, {'seed': -1}])
def test_impossible_numbers_are_refused(write, wrong):
    with pytest.raises(InputError, match=f'{next(iter(wrong))} must be'):
        cfsa_seg.train(write('a.las', [2, 6]), 'run', **wrong)


def test_withheld_points_are_neither_fed_nor_learnt(write):
    las = laspy.read(write('a.las', [2, 6, 6, 9]))
    las.withheld = np.arange(400) >= 200
    las.write('a.las')
    assert labels_fed('a.las') == ((2, 6), {'a.las': [100, 100]})


def test_empty_negative_and_non_finite_rows_make_no_class(write):
    with write('a.csv', [0, 1, np.nan, -1, -7]).open('a') as table:
        table.write('1,1,1,\nnan,1,1,5\n')
    assert examine(Choices([Path('a.csv')])).counts == {0: 100, 1: 100, UNLABELLED: 302}
    assert labels_fed('a.csv') == ((0, 1), {'a.csv': [100, 100, 301]})


@pytest.mark.parametrize(
    ('choice', 'codes', 'fed'),
    [
        ({}, (2, 6), [100, 100, 200]),
        ({'names': {0: 'ceiling'}}, (0, 2, 6), [200, 100, 100]),
        ({'merge': [[6, 0]]}, (2, 6), [100, 300]),
    ],
)
def test_code_0_of_las_is_a_class_only_if_the_user_says_so(write, choice, codes, fed):
    assert labels_fed(write('a.las', [0, 0, 2, 6]), **choice) == (codes, {'a.las': fed})


def test_a_tables_class_0_does_not_make_a_class_of_las_code_0(write):
    fed = labels_fed(write('a.las', [0, 2]), write('b.csv', [0, 2]))
    assert fed == ((0, 2), {'a.las': [0, 100, 100], 'b.csv': [100, 100]})


def test_only_las_codes_get_asprs_names(write):
    for name, names in [('a.las', ('ground', 'rail')), ('a.txt', ('class 2', 'class 10'))]:
        assert examine(Choices([write(name, [2, 10])])).classes.names == names


def test_validation_files_are_left_out_under_any_name(write):
    write('d/a.las', [2, 6])
    held_out = write('d/val/v.las', [2, 9])
    Path('d/link.las').symlink_to(held_out.resolve())
    shutil.copy(held_out, 'd/copy.las')
    laspy.read(held_out).write('d/packed.laz')
    assert labels_fed('d', val=[Path('d/val')]) == ((2, 6), {'a.las': [100, 100]})
    with pytest.raises(InputError, match='no other is left to train on'):
        cfsa_seg.train('d/val', 'run', val='d')


def test_validation_codes_that_training_lacks_are_missed_as_in_score(write, capsys):
    write('d/a.las', [2, 6])
    write('d/val/v.las', [0, 2, 6, 7, 9, 17, 18])
    choices = ['--ignore=7', '--merge=17,18', '--name=9=lake']
    assert main(['train', 'd', '--val', 'd/val', '-o', 'run', '--steps=1', *choices]) == 0
    said = capsys.readouterr().out
    assert 'scored as missed: 9, 17' in said and '100 points of code 7' in said
    assert f'as validation clouds: {Path("d/val/v.las").absolute()}' in said
    assert 'Trained for 1 steps on 1 files; scored 1 files' in said
    scores = json.loads(Path('run/scores.json').read_text())
    rows = [(row['name'], row['points'], row['iou']) for row in scores['classes']]
    assert rows[2:] == [('lake', 100, 0), ('bridge', 200, 0)]
    assert scores['left_out'] == {'-1': 100, '7': 100}

    cfsa_seg.load('run/model.safetensors').predict('d/val/v.las', 'out.las')
    capsys.readouterr()
    assert main(['score', 'out.las', 'd/val/v.las', '--json', *choices]) == 0
    assert json.loads(capsys.readouterr().out)['matrix'] == scores['matrix']


def test_folders_with_nothing_to_read_or_score_are_refused_before_training(write):
    write('d/a.las', [2, 6])
    write('raw/a.las', [0])
    Path('scans').mkdir()
    Path('scans/a.e57').write_text('?')
    for inputs, val in [('scans', ()), (['d', 'scans'], ()), ('d', 'scans')]:
        with pytest.raises(InputError, match=r'scans: .* passed over .*a\.e57'):
            cfsa_seg.train(inputs, 'run', val=val)
    with pytest.raises(InputError, match='raw: scoring needs 1 to'):
        cfsa_seg.train('d', 'run', val='raw')
    assert not Path('run').exists()


def test_any_field_of_the_files_can_be_an_input(write):
    las = laspy.read(write('a.las', [2, 6]))
    las.add_extra_dim(laspy.ExtraBytesParams('NDVI', 'f4'))
    las.NDVI, las.intensity = np.linspace(-1, 1, 200), np.arange(200)
    las.write('a.las')
    assert examine(Choices([Path('a.las')])).fields == ['intensity']
    assert main(['train', 'a.las', '-o', 'run', '--steps=1', '--fields=NDVI']) == 0
    assert cfsa_seg.load('run/model.safetensors').spec.fields == ['ndvi']
    scaling = cfsa_seg.load('run/model.safetensors').spec.scaling
    assert scaling['ndvi'] == pytest.approx([0, 1.6], abs=1e-5)
    with pytest.raises(InputError, match=r'a\.las: has no moisture'):
        cfsa_seg.train('a.las', 'other', fields=['moisture'])
