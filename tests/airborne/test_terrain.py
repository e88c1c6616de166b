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
# The model card lists these as faults. A better model must take them off this list.
MISSED = [
    ('low noise', 'building'),
    ('cliff', 'ground'),
    ('span over forest', 'wire'),
    ('span over forest', 'vegetation'),
    ('river and bridge', 'bridge'),
]


@functools.cache
def results(name):
    trial = TRIALS[name]()
    return trial.results(cfsa_seg.load().predict(trial.cloud.xyz, fields=trial.cloud.fields))


def cases():
    for name in TRIALS:
        for label in JUDGED[name]:
            marks = [pytest.mark.xfail(strict=True)] if (name, label) in MISSED else []
            yield pytest.param(name, label, marks=marks)


@pytest.mark.parametrize(('name', 'label'), list(cases()))
def test_hard_terrain(name, label):
    right, target = results(name)[label]
    assert right >= target
