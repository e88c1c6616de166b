"""A trained model on the inputs that trouble other tools."""

import json

import laspy
import numpy as np
import pyproj
import pytest
import safetensors.torch

import cfsa_seg
from cfsa_seg import InputError
from cfsa_seg.inference.model_file import ModelSpec, save_model
from cfsa_seg.io import Cloud, write_las
from cfsa_seg.synthetic import corridor


@pytest.fixture(scope='module')
def model():
    return cfsa_seg.load()


@pytest.fixture(scope='module')
def xyz():
    return corridor(50, (140, 60), 6, 1, 'village').xyz


@pytest.fixture(scope='module')
def agrees(model, xyz):
    """Whether labels are as close to the cloud's own as those of another sampling are."""
    own = model.predict(xyz)
    assert len(np.unique(own)) >= 3
    noise = (model.predict(xyz + 0.37 * model.spec.grid) != own).mean()
    assert noise < 0.05
    return lambda labels: (labels != own).mean() <= 1.5 * noise


@pytest.mark.parametrize('shift', [(627285, 4841948, 0), (0, 0, 1000)])
def test_far_from_the_origin(model, xyz, agrees, shift):
    assert agrees(model.predict(xyz + shift))


def test_another_order(model, xyz, agrees):
    order = np.random.default_rng(0).permutation(len(xyz))
    assert agrees(model.predict(xyz[order])[np.argsort(order)])


def test_votes_and_confidence(model, xyz, agrees):
    labels, confidence = model.predict(xyz, votes=3, confidence=True)
    assert agrees(labels) and 0 < confidence.min() < 0.9 < confidence.max() <= 1
    assert not np.array_equal(confidence, model.predict(xyz, confidence=True)[1])


def test_strays_and_distant_clusters_change_nothing(model, xyz):
    others = np.vstack([xyz[:1] + [0, 0, 1000], xyz[:500] + [10_000, 0, 0], [[np.nan, 0, 0]]])
    labels = model.predict(np.vstack([others, xyz]))
    assert (labels[len(others) :] == model.predict(xyz)).all()
    assert labels[len(others) - 1] == 0


@pytest.mark.parametrize('count', [0, 1, 15, 16, 20479])
def test_few_points(model, xyz, count):
    labels = model.predict(xyz[:count])
    assert labels.shape == (count,) and set(labels) <= {1, 2, 3, 4, 5, 6, 14, 15}


def test_feet(model, xyz, agrees, tmp_path):
    header = laspy.LasHeader(point_format=6, version='1.4')
    header.add_crs(pyproj.CRS('EPSG:2994'))
    las = laspy.LasData(header)
    las.xyz = xyz / 0.3048
    las.write(tmp_path / 'feet.las')
    assert agrees(model.predict(tmp_path / 'feet.las'))
    assert agrees(model.predict(xyz / 0.3048, units='ft'))


def test_an_array_in_degrees_is_refused(model, xyz):
    with pytest.raises(InputError, match='degrees'):
        model.predict(xyz / [7e4, 1.1e5, 1] + [5, 52, 0])


def test_kept_classes(model, xyz, tmp_path):
    old = np.where(np.arange(len(xyz)) % 5, 1, 7)
    write_las(tmp_path / 'in.las', Cloud(xyz, {}, old))
    expected = np.where(old == 7, 7, model.predict(tmp_path / 'in.las'))
    assert (model.predict(tmp_path / 'in.las', keep=[7]) == expected).all()
    assert model.predict(tmp_path / 'in.las', tmp_path / 'out.las', keep=[7]) == (len(xyz), 0)
    assert (laspy.read(tmp_path / 'out.las').classification == expected).all()


def test_fields_on_any_scale_and_missing_ones(xyz, tmp_path):
    spec = ModelSpec(
        {'in_channels': 4, 'widths': [8], 'ratios': [4]},
        None,
        ['intensity'],
        0.5,
        9000,
        [1, 2],
        ['a', 'b'],
    )
    save_model(tmp_path / 'm.safetensors', spec, spec.build().state_dict())
    model, values = (
        cfsa_seg.load(tmp_path / 'm.safetensors'),
        np.random.default_rng(0).random(len(xyz)),
    )
    low, high = (
        model.predict(xyz, fields={'intensity': values * top}, confidence=True)[1]
        for top in (1, 65535)
    )
    np.testing.assert_allclose(low, high, atol=1e-5)
    for fields in ({}, {'intensity': 0 * values}):
        with pytest.raises(InputError, match='intensity, which the model needs'):
            model.predict(xyz, fields=fields)


@pytest.mark.parametrize(
    ('change', 'cause'),
    [
        ({'format': 2}, 'newer'),
        ({'codes': [1], 'names': ['a']}, 'do not agree'),
        ({'backbone': {'in_channels': 3, 'pooling': {'type': 'os.system'}}}, 'do not agree'),
        ({'grid': 0}, 'out of range'),
    ],
)
def test_a_model_file_that_does_not_fit(model_path, tmp_path, change, cause):
    with safetensors.safe_open(model_path, 'pt') as file:
        header = {'cfsa_seg': json.dumps(json.loads(file.metadata()['cfsa_seg']) | change)}
    safetensors.torch.save_file(
        safetensors.torch.load_file(model_path), tmp_path / 'm.safetensors', header
    )
    with pytest.raises(InputError, match=f'm.safetensors: .*{cause}'):
        cfsa_seg.load(tmp_path / 'm.safetensors')


def test_a_truncated_model_file(model_path, tmp_path):
    (tmp_path / 'cut').write_bytes(model_path.read_bytes()[:-9])
    with pytest.raises(InputError, match='cut: not a whole'):
        cfsa_seg.load(tmp_path / 'cut')
