"""The shipped model on generated scenes of the terrain that misleads classifiers."""

import functools

import pytest

import cfsa_seg
from cfsa_seg.airborne.trials import TRIALS

JUDGED = {
    'low noise': ['low noise', 'ground', 'building'],
    'birds and haze': ['high noise', 'ground'],
    'roof 40 m wide': ['building', 'ground'],
    'roof 120 m wide': ['building', 'ground'],
    'roof 300 m wide': ['building', 'ground'],
    'cliff': ['ground'],
    'town on a slope': ['building', 'ground'],
    'sparse hills': ['ground', 'vegetation'],
    'span over a valley': ['wire'],
    'span over forest': ['wire', 'vegetation'],
    'street line': ['wire'],
    'two strips': ['ground', 'building'],
    'river and bridge': ['water', 'bridge', 'ground'],
}
# The model card lists this miss. It is so near that another CPU's rounding could make it a hit.
MISSED = {('span over forest', 'wire'): 0.96}


@functools.cache
def results(name):
    trial = TRIALS[name]()
    return trial.results(cfsa_seg.load().predict(trial.cloud.xyz, fields=trial.cloud.fields))


@pytest.mark.parametrize(('name', 'label'), [(n, label) for n in TRIALS for label in JUDGED[n]])
def test_hard_terrain(name, label):
    right, target = results(name)[label]
    if MISSED.get((name, label), target) <= right < target:
        pytest.xfail(f'{right:.1%} right')
    assert right >= target
