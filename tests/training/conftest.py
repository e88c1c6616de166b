import copy
import itertools
from pathlib import Path

import numpy as np
import pytest

from cfsa_seg.io import Cloud, write_las


@pytest.fixture(scope='session')
def tiny_recipe():
    """The recipe with a network and crops that take a moment a step."""
    from cfsa_seg.training.config import recipe

    config = recipe()
    config.model.backbone.update(widths=[8], ratios=[4])
    config.train_dataloader.dataset.pipeline[0].crop_points = 256
    return config


@pytest.fixture(autouse=True)
def quickly_in_tmp_path(tmp_path, monkeypatch, tiny_recipe):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr('cfsa_seg.training.config.recipe', lambda: copy.deepcopy(tiny_recipe))
    # mmengine runs the compilers to log their versions, and formats the config three times.
    monkeypatch.setattr('mmengine.runner.runner.collect_env', dict)
    monkeypatch.setattr('mmengine.config.Config.pretty_text', '')


@pytest.fixture
def write():
    """Writes a cloud of 100 points for each code given, with new coordinates each time."""
    seeds = itertools.count()

    def write_cloud(name, codes):
        path, labels = Path(name), np.repeat(codes, 100)
        xyz = np.random.default_rng(next(seeds)).random((len(labels), 3)) * [20, 20, 2]
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == '.csv':
            table = np.c_[xyz, labels]
            np.savetxt(path, table, '%.6g', ',', header='x,y,z,label', comments='')
        elif path.suffix == '.txt':
            np.savetxt(path, xyz, '%.3f')
            np.savetxt(path.with_suffix('.labels'), labels, '%d')
        else:
            write_las(path, Cloud(xyz, {}, labels))
        return path

    return write_cloud
