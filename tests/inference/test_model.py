"""A trained model on the inputs that trouble other tools."""

import json
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest
import safetensors.torch

import cfsa_seg
from cfsa_seg import InputError
from cfsa_seg.cli import main
from cfsa_seg.inference.census import Summary
from cfsa_seg.io import Cloud, write_las
from cfsa_seg.model import ModelSpec, load_model, save_model
from cfsa_seg.synthetic import corridor

RELEASED = Path(__file__).parents[1] / 'released'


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
    assert agrees(labels) and 1 / len(model.codes) <= confidence.min() < 0.9 < confidence.max() <= 1
    assert not np.array_equal(confidence, model.predict(xyz, confidence=True)[1])


def test_strays_and_distant_clusters_change_nothing(model, xyz):
    others = np.vstack([xyz[:1] + [0, 0, 1000], xyz[:500] + [10_000, 0, 0], [[np.nan, 0, 0]]])
    labels = model.predict(np.vstack([others, xyz]))
    assert (labels[len(others) :] == model.predict(xyz)).all()
    assert labels[len(others) - 1] == 0


@pytest.mark.parametrize('count', [0, 1, 15, 16, 20479])
def test_few_points(model, xyz, count):
    labels = model.predict(xyz[:count])
    assert labels.shape == (count,) and set(labels) <= set(model.codes)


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


def summary_of(old, new, **more):
    counts = {'before': Counter(old.tolist()), 'after': Counter(new.tolist())}
    return Summary(points=len(old), changed=(old != new).sum(), **counts, **more)


def test_kept_classes(model, xyz, tmp_path):
    old = np.where(np.arange(len(xyz)) % 5, 1, 7)
    write_las(tmp_path / 'in.las', Cloud(xyz, {}, old))
    expected = np.where(old == 7, 7, model.predict(tmp_path / 'in.las'))
    assert (model.predict(tmp_path / 'in.las', keep=[7]) == expected).all()
    summary = model.predict(tmp_path / 'in.las', tmp_path / 'out.las', keep=[7])
    assert summary == summary_of(old, expected)
    assert (laspy.read(tmp_path / 'out.las').classification == expected).all()


def test_chunks_change_nothing(model, xyz, tmp_path, monkeypatch):
    old = np.random.default_rng(0).choice([0, 1, 7, 11], len(xyz))
    write_las(source := tmp_path / 'in.laz', Cloud(xyz, {}, old))
    whole, confidence = model.predict(source, confidence=True)
    for module in ('fields.field_set', 'scenes.subsample', 'scenes.cubes'):
        monkeypatch.setattr(f'cfsa_seg.{module}.CHUNK', 7001)
    assert len(xyz) > 5 * 7001
    kept = np.isin(old, [0, 7])
    expected = np.where(kept, old, whole)
    assert (model.predict(source, keep=[0, 7]) == expected).all()
    summary = model.predict(source, tmp_path / 'out.laz', keep=[0, 7], confidence=True)
    assert summary == summary_of(old, expected, replaced={11: (old == 11).sum()})
    written = laspy.read(tmp_path / 'out.laz')
    assert (written.classification == expected).all()
    np.testing.assert_allclose(written.confidence[~kept], confidence[~kept], atol=1e-4)


def test_withheld_points_are_no_part_of_anything(tmp_path):
    model = cfsa_seg.load(RELEASED / 'model.safetensors')  # Its fields are scaled by the file's.
    las = laspy.read(RELEASED / 'cloud.laz')
    withheld = np.arange(len(las)) % 3 == 0
    las[~withheld].write(tmp_path / 'without.las')
    las.withheld = withheld
    las.classification = np.where(withheld, 18, 0)
    las.intensity[withheld] = 60_000
    las.write(tmp_path / 'with.las')
    summary = model.predict(tmp_path / 'with.las', tmp_path / 'out.las')
    labels = np.array(laspy.read(tmp_path / 'out.las').classification)
    assert summary == summary_of(np.where(withheld, 18, 0), labels, withheld=withheld.sum())
    assert (labels[withheld] == 18).all()
    assert (labels[~withheld] == model.predict(tmp_path / 'without.las')).all()
    assert (labels == model.predict(tmp_path / 'with.las')).all()


def test_each_class_s_probability(model, xyz, tmp_path):
    write_las(source := tmp_path / 'in.laz', Cloud(xyz, {}, None))
    codes, confidence, shares = model.predict(source, confidence=True, probabilities=True)
    assert (np.array(model.codes)[shares.argmax(1)] == codes).all()
    np.testing.assert_allclose(shares.max(1), confidence, atol=1e-6)
    np.testing.assert_allclose(shares.sum(1), 1, atol=1e-5)
    assert main(['predict', str(source), '-o', str(tmp_path / 'out.laz'), '--probabilities']) == 0
    written = laspy.read(tmp_path / 'out.laz')
    for code, column in zip(model.codes, shares.T):
        np.testing.assert_allclose(written[f'probability_{code}'], column, atol=1e-5)


def test_someone_s_file_needs_overwrite(model, xyz, tmp_path):
    write_las(source := tmp_path / 'in.las', Cloud(xyz[:50], {}, None))
    (output := tmp_path / 'out.las').write_text('theirs')
    with pytest.raises(InputError, match=r'out\.las: exists'):
        model.predict(source, output)
    assert output.read_text() == 'theirs'
    assert model.predict(source, output, overwrite=True) == model.predict(source, output)
    with pytest.raises(InputError, match='would overwrite the input'):
        model.predict(source, source, overwrite=True)


def test_fields_on_any_scale_and_missing_ones(xyz, tmp_path):
    backbone, head = {'type': 'CFSABackbone', 'widths': [8], 'ratios': [4]}, {'type': 'CFSAHead'}
    spec = ModelSpec(backbone, None, head, [1, 2], ['a', 'b'], 0.5, 9000, ['intensity'])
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
        ({'format': 3}, 'newer'),
        ({'codes': [1], 'names': ['a']}, 'do not agree'),
        ({'backbone': {'type': 'os.system'}}, 'no part is registered'),
        ({'head': {'type': 'PointNet2Head'}}, 'no part is registered'),
        ({'derived': ['slope']}, 'none of the derived fields'),
        ({'grid': 0}, 'out of range'),
        ({'grid': float('inf')}, 'grid is out of range'),
        ({'grid': '1'}, 'grid is out of range'),
        ({'crop_points': 1}, 'crop size is out of range'),
        ({'crop_points': 10**9}, 'crop size is out of range'),
        ({'codes': ['ground', 2]}, 'class code is out of range'),
        ({'codes': [-1, 2]}, 'class code is out of range'),
        ({'fields': [3]}, 'fields must be a list of texts'),
        ({'backbone': {'num_neighbours': 0}}, 'neighbours is out of range'),
        ({'backbone': {'num_neighbours': 20_000}}, 'neighbours is out of range'),
        ({'backbone': {'ratios': [4, 0]}}, 'ratio is out of range'),
        ({'backbone': {'widths': [8] * 10**5}}, 'widths is out of range'),
        ({'backbone': {'sampling': {'type': 'SAFEE', 'stages': 10**9}}}, 'stages is out of range'),
        ({'backbone': {'sampling': {'block': [{'steps': 10**9}]}}}, 'block is out of range'),
        ({'codes': [2, 2], 'names': ['a', 'b']}, 'a code of their own'),
        ({'codes': [2, 3, 5], 'names': [*'abc'], 'height_bands': [1, 2]}, 'without 3 and 4'),
        ({'codes': [2, 5], 'names': [*'ab'], 'height_bands': [2, 1]}, 'band is out of range'),
        ({'backbone': []}, 'do not agree'),
        ({'format': float('inf')}, 'not a whole'),
    ],
)
def test_a_model_file_that_does_not_fit(tmp_path, change, cause):
    spec, network = load_model(RELEASED / 'model.safetensors')
    model_path = tmp_path / 'whole.safetensors'
    save_model(model_path, replace(spec, height_bands=None), network.state_dict())
    with safetensors.safe_open(model_path, 'pt') as file:
        header = {'cfsa_seg': json.dumps(json.loads(file.metadata()['cfsa_seg']) | change)}
    safetensors.torch.save_file(
        safetensors.torch.load_file(model_path), tmp_path / 'm.safetensors', header
    )
    with pytest.raises(InputError, match=f'm.safetensors: .*{cause}'):
        cfsa_seg.load(tmp_path / 'm.safetensors')


def test_a_truncated_model_file(tmp_path):
    (tmp_path / 'cut').write_bytes(cfsa_seg.AIRBORNE_MODEL.read_bytes()[:-9])
    with pytest.raises(InputError, match='cut: not a whole'):
        cfsa_seg.load(tmp_path / 'cut')


@pytest.mark.parametrize(('value', 'cause'), [(np.nan, 'weights are'), (3e38, 'scores that are')])
def test_a_point_head_that_is_not_finite_gives_no_labels(xyz, tmp_path, value, cause):
    backbone, head = {'type': 'CFSABackbone', 'widths': [8], 'ratios': [4]}, {'type': 'PointHead'}
    spec = ModelSpec(backbone, None, head, [1, 2], ['a', 'b'], 0.5, 9000, [])
    weights = spec.build().state_dict()
    weights['decode_head.detail.weight'][:] = weights['decode_head.out.weight'][:] = value
    header = {'cfsa_seg': json.dumps({'format': 2, **vars(spec)})}
    safetensors.torch.save_file(weights, tmp_path / 'm.safetensors', header)
    with pytest.raises(InputError, match=f'{cause} not finite'):
        cfsa_seg.load(tmp_path / 'm.safetensors').predict(xyz[:2000])


@pytest.mark.parametrize(
    ('cloud', 'options', 'cause'),
    [
        ([['a', 'b', 'c']], {}, 'must be numbers'),
        ([[1, 2, 3], [1]], {}, 'must be numbers'),
        ([[1, 2, 3]], {'votes': 1.5}, 'whole number'),
        ([[1, 2, 3]], {'columns': 'x,z,y'}, 'need a file'),
        (RELEASED / 'cloud.laz', {'fields': {'intensity': [1]}}, 'its own fields'),
    ],
)
def test_an_argument_that_cannot_be_obeyed_is_refused(model, cloud, options, cause):
    with pytest.raises(InputError, match=cause):
        model.predict(cloud, **options)


def test_loading_a_model_imports_no_compiler(tmp_path):
    """torch's takes seconds to import, and some operators on the meta device ask for it."""
    backbone = {'type': 'CFSABackbone', 'block': {'type': 'EdgeMaxBlock'}, 'widths': [8] * 5}
    spec = ModelSpec(backbone, None, {'type': 'PointHead'}, [1, 2], ['a', 'b'], 0.5, 9000, [])
    save_model(tmp_path / 'm.safetensors', spec, spec.build().state_dict())
    program = 'import sys, cfsa_seg; list(map(cfsa_seg.load, sys.argv[1:])); print(*sys.modules)'
    paths = [tmp_path / 'm.safetensors', RELEASED / 'model.safetensors', cfsa_seg.AIRBORNE_MODEL]
    modules = subprocess.check_output([sys.executable, '-c', program, *paths], text=True).split()
    assert 'torch' in modules and not {'torch._dynamo', 'sympy'} & set(modules)
