import numpy as np
import pytest

import cfsa_seg
from cfsa_seg.cli import main
from cfsa_seg.inference.airborne_check import why_not_airborne
from cfsa_seg.synthetic import corridor

RANDOM = np.random.default_rng(0)
VILLAGE = corridor(50, (140, 60), 2, 1, 'village').xyz


def terrain(size, height):
    plan = RANDOM.random((10_000, 2)) * size
    return np.c_[plan, height(*plan.T) + RANDOM.normal(0, 0.03, len(plan))]


def forest(size):
    return terrain(size, lambda x, y: 40 * RANDOM.random(len(x)))


def spinning_scan():
    """64 beams from 1.7 m over a road, between two walls."""
    down, around = np.meshgrid(np.radians(np.linspace(1, 25, 64)), np.linspace(0.01, 6.27, 300))
    flat = np.minimum(1.7 / np.tan(down), 12 / np.abs(np.sin(around)))
    xyz = np.stack([flat * np.cos(around), flat * np.sin(around), -flat * np.tan(down)], -1)
    return xyz.reshape(-1, 3)


def street():
    along, up = RANDOM.random((2, 6000)) * [[200], [10]]
    walls = np.c_[along, RANDOM.choice([0, 20], len(along)), up]
    return np.vstack([walls, terrain((200, 20), lambda x, y: 0 * x)])


@pytest.mark.parametrize(
    ('xyz', 'cause'),
    [
        (VILLAGE[:, [0, 2, 1]], 'Y axis'),
        (VILLAGE[:, [2, 1, 0]], 'X axis'),
        (forest((200, 200))[:, [0, 2, 1]], 'Y axis'),
        (spinning_scan(), 'vehicle'),
        (street(), 'vehicle'),
    ],
)
def test_other_clouds_are_named(xyz, cause):
    assert cause in why_not_airborne(xyz)


@pytest.mark.parametrize(
    'xyz',
    [
        VILLAGE,
        VILLAGE[:100, [0, 2, 1]],
        terrain((100, 100), lambda x, y: 1.4 * y),
        terrain((60, 30), lambda x, y: (3.7 * (y - 12)).clip(0, 25)),
        terrain((1000, 20), lambda x, y: np.abs(x - 500)),
        forest((500, 0.5)),
        forest((500, 3)),
        forest((30, 30)),
        np.zeros((1000, 3)),
        np.linspace((0, 0, 0), (100, 100, 100), 1000),
    ],
)
def test_steep_narrow_and_tiny_surveys_pass(xyz):
    assert why_not_airborne(xyz) is None


def test_the_refusal_and_the_ways_past_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    y_up = VILLAGE[::4, [0, 2, 1]]
    np.savetxt('in.xyz', y_up)
    assert main(['predict', 'in.xyz', '-o', 'out.xyz']) == 1
    error = capsys.readouterr().err
    assert 'in.xyz: its Y axis' in error and not (tmp_path / 'out.xyz').exists()
    for way in ('--columns x,z,y', '--assume-airborne'):
        assert way in error and main(['predict', 'in.xyz', '-o', 'out.xyz', *way.split()]) == 0
    with pytest.raises(cfsa_seg.InputError, match='Y axis'):
        cfsa_seg.load().predict(y_up)
    assert len(cfsa_seg.load().predict(y_up, assume_airborne=True)) == len(y_up)
