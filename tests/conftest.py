import numpy as np
import pytest
from hypothesis import settings

from cfsa_seg.cli import main
from cfsa_seg.io import write_las
from cfsa_seg.process import tune_process
from cfsa_seg.synthetic import corridor

tune_process()
settings.register_profile('seeded', derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile('seeded')

COSTLY_FIXTURES = {'trained_run', 's3dis_run'}
THREADED_FOLDERS = {'fields', 'inference', 'nn', 'ops', 'scenes'}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Keep a file's tests on one worker, and all the files that share a training run."""
    if not config.pluginmanager.hasplugin('xdist'):
        return
    runs = {item.path: run for item in items for run in COSTLY_FIXTURES & {*item.fixturenames}}
    for item in items:
        item.add_marker(pytest.mark.xdist_group(runs.get(item.path, item.nodeid.split('::')[0])))


@pytest.fixture
def two_threads():
    import torch  # After tune_process.

    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.fixture(autouse=True)
def threads_for_parallel_code(request):
    """`make test` gives each worker one thread, on which no kernel would split its work."""
    if request.path.parent.name in THREADED_FOLDERS:
        request.getfixturevalue('two_threads')


@pytest.fixture(scope='session')
def trained_run(tmp_path_factory):
    """A run of `cfsa-seg train` on generated corridors, with the classes 1, 2, 14 and 65."""
    root = tmp_path_factory.mktemp('trained')
    for seed in range(7):
        cloud = corridor(seed, (100, 60), 4, 1, 'village')
        cloud.labels = np.where(cloud.labels == 6, 65, cloud.labels)
        write_las(root / ('train' if seed else 'val') / f'{seed}.laz', cloud)
    arguments = ['train', root / 'train', '--val', root / 'val', '-o', root / 'run']
    arguments += ['--steps=200', '--fields=none', '--merge=1,4,5', '--merge=2,3', '--ignore=7,15']
    assert main([*map(str, arguments), "--name=65=roof {{ fileDirname }} '$x$"]) == 0
    return root / 'run'


@pytest.fixture(scope='session')
def model_path(trained_run):
    return trained_run / 'model.safetensors'
