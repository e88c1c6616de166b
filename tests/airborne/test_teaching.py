from dataclasses import replace

import numpy as np
import pytest

from cfsa_seg.airborne import labels as lb
from cfsa_seg.airborne import prepare, sources
from cfsa_seg.airborne.prepare import read_prepared
from cfsa_seg.airborne.sources import Source
from cfsa_seg.airborne.teaching import taught_labels
from cfsa_seg.errors import InputError
from cfsa_seg.io import write_las
from cfsa_seg.synthetic import corridor


@pytest.fixture(scope='module')
def village():
    return corridor(3, (90, 90), 6, 1, 'village')


def test_no_held_out_file_is_trained_on():
    assert all('/train/' in source.path for source in sources.TRAINING)
    assert not any(source.weight for source in sources.VALIDATION)
    assert len({source.name for source in sources.SOURCES}) == len(sources.SOURCES)


def test_the_corridors_tower_codes_teach_nothing(village):
    wiped = replace(village, labels=np.where(village.labels == 15, 1, village.labels))
    assert (village.labels == 15).any()
    for source in sources.TRAINING:
        if source.path.startswith('corridor'):
            assert (taught_labels(village, source) == taught_labels(wiped, source)).all()


def test_a_file_with_only_thinned_ground_teaches_its_ground_roofs_and_crowns(village):
    truth = lb.classes_of(village.labels)
    picked = (truth == lb.GROUND) & (np.random.default_rng(0).random(len(truth)) < 0.5)
    coded = replace(village, labels=np.where(picked, 2, 1))
    taught = taught_labels(coded, Source('a/train/b', sources.GROUND_ONLY, ''))
    assert lb.ALLOWS[taught, truth].mean() > 0.98
    for label, least in ((lb.GROUND, 0.95), (lb.BUILDING, 0.6), (lb.VEGETATION, 0.4)):
        assert (taught[truth == label] == label).mean() > least


def test_prepared_files_keep_points_returns_and_labels(tmp_path, village):
    source = Source('a/train/b', sources.Legend(sources.COMPLETE, dropped=(7,)), '', 1)
    write_las(tmp_path / 'a/train/b.laz', village)
    prepare(tmp_path, tmp_path / 'out', (source,))
    prepared, kept = read_prepared(tmp_path / 'out/b.laz'), village.labels != 7
    for label in (lb.GROUND, lb.VEGETATION, lb.BUILDING):
        before, after = lb.classes_of(village.labels) == label, prepared.labels == label
        z = np.sort(prepared.xyz[after, 2])
        np.testing.assert_allclose(z, np.sort(village.xyz[before, 2]), atol=0.006)
    for name, values in village.fields.items():
        assert prepared.fields[name].sum() == values[kept].sum()
    with pytest.raises(InputError, match='prepare it again'):
        read_prepared(tmp_path / 'a/train/b.laz')
