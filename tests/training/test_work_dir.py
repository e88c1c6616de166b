"""tools/train.py and tools/test.py, run again and again in one work folder."""

import copy
import json
import uuid
from pathlib import Path

import pytest

import cfsa_seg
from cfsa_seg import InputError
from cfsa_seg.plugin import scripts
from cfsa_seg.training.config import set_length, set_paths
from cfsa_seg.training.run import train_to_model


@pytest.fixture(autouse=True)
def config(write, tiny_recipe):
    write('data/powerline/train/a.las', [1, 2, 14, 15])
    write('data/powerline/val/a.las', [0, 2, 9])
    settings = json.loads(json.dumps(tiny_recipe.to_dict()))
    settings['train_dataloader'].update(num_workers=0)
    settings['train_dataloader']['sampler']['num_samples'] = 3
    Path('tiny.json').write_text(json.dumps({**settings, 'work_dir': 'work', 'log_level': 'ERROR'}))


def train(*arguments, epochs=1, options=()):
    overrides = ['--cfg-options', f'train_cfg.max_epochs={epochs}', *options]
    # Runners of one process and one name would share their counters.
    overrides.append(f'experiment_name=run_{uuid.uuid4().hex}')
    return scripts.train(['tiny.json', *arguments, *overrides])


def test_a_rerun_replaces_its_own_files_but_no_others():
    train()
    first = Path('work/epoch_1.pth').read_bytes()
    Path('work/tiny.json').write_text('my notes')
    train()
    assert Path('work/epoch_1.pth').read_bytes() != first
    assert Path('work/tiny.json').read_text() == 'my notes'

    second = Path('work/epoch_1.pth').read_bytes()
    Path('work/epoch_2.pth').write_text('mine')
    with pytest.raises(InputError, match=r'epoch_2\.pth: exists.*--overwrite'):
        train(epochs=2)
    with pytest.raises(InputError, match='would overwrite the input'):
        train('--overwrite', options=['load_from=work/epoch_1.pth'])
    assert Path('work/epoch_1.pth').read_bytes() == second
    train('--overwrite', epochs=2)
    assert Path('work/epoch_2.pth').read_bytes() != b'mine'
    assert 'overwrite' not in json.loads(Path('work/tiny.json').read_text())


def test_pruning_spares_a_write_protected_checkpoint():
    train(epochs=2)
    Path('work/epoch_1.pth').chmod(0o444)
    train('--resume', epochs=4)
    assert sorted(path.stem for path in Path('work').glob('*.pth')) == [
        'epoch_1',
        'epoch_3',
        'epoch_4',
    ]


def test_scores_and_pictures_replace_only_their_own_and_show_what_is_left_out():
    train()
    command = ['tiny.json', 'work/epoch_1.pth', '--show']
    Path('work/pictures').mkdir()
    for mine in (Path('work/scores.json'), Path('work/pictures/a.png')):
        mine.write_text('mine')
        with pytest.raises(InputError, match=f'{mine.name}: exists'):
            scripts.test(command)
        assert mine.read_text() == 'mine'
        mine.unlink()
    assert scripts.test(command) == 0 and scripts.test(command[:2]) == 0
    scores = json.loads(Path('work/scores.json').read_text())
    assert [row['points'] for row in scores['classes']] == [0, 100, 0, 0]
    assert scores['left_out'] == {'-1': 100, '9': 100}


def test_a_config_trains_on_its_validation_set_only_if_it_says_so():
    same = ["train_dataloader.dataset.paths=['val']"]
    with pytest.raises(InputError, match=r'is a validation cloud too.*held_out=\[\]'):
        train(options=same)
    assert train(options=[*same, 'train_dataloader.dataset.held_out=[]']) == 0


@pytest.mark.parametrize(('share', 'tracked'), [(0, 4), (0.5, 2)])
def test_norms_keep_their_statistics_in_the_last_share_of_a_run(write, tiny_recipe, share, tracked):
    config = copy.deepcopy(tiny_recipe)
    write('a.las', [1, 2])
    set_length(config, steps=4)
    set_paths(config, [Path('a.las')])
    config.train_cfg.fixed_norms = share
    model = train_to_model(config, Path('run')).model
    assert cfsa_seg.load(model).network.backbone.stem.norm.num_batches_tracked == tracked
