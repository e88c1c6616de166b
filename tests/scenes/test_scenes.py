import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cfsa_seg import InputError
from cfsa_seg.scenes import FieldScaler, Points, Scene, subsample, table

GRID = 0.05


def chunked(xyz, features=None, labels=None, parts=3):
    features = xyz[:, :0] if features is None else features
    for rows in np.array_split(np.arange(len(xyz)), parts):
        yield Points(xyz[rows], features[rows], None if labels is None else labels[rows])


def everything(scene):
    return scene.crop(0, np.zeros((2, 3)), 10**9)


@given(seed=st.integers(0, 999), n=st.integers(1, 3000), size=st.sampled_from([0.2, 2, 20]))
def test_each_point_gets_the_mean_of_its_cell(seed, n, size):
    random = np.random.default_rng(seed)
    xyz, values = (random.random((n, 3)) - 0.5) * [size, size, 0.1], random.random((n, 1))
    xyz[::7, 1] = np.nan
    cloud = subsample(chunked(xyz, values), GRID, ['any'])
    means = cloud.spread(cloud.scene.voxels, lambda rows: rows['values'][:, 3], np.float32(-1))[:]
    finite = np.isfinite(xyz).all(1)
    _, cell = np.unique(np.floor(xyz[finite] / GRID), axis=0, return_inverse=True)
    expected = np.bincount(cell, values[finite, 0]) / np.bincount(cell)
    np.testing.assert_allclose(means[finite], expected[cell], rtol=1e-5)
    assert (means[~finite] == -1).all() and len(cloud.scene.voxels) == len(expected)


def test_a_crop_is_the_nearest_voxels_in_memory_on_disk_and_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(table, '_IN_MEMORY', 1000)
    xyz = np.random.default_rng(0).random((30_000, 3)) * [30, 30, 0.2]
    scene = subsample(chunked(xyz), GRID, [], scratch=tmp_path).scene
    scene.save(tmp_path / 'scene.npy')
    centre = np.array([12.8, 7, 0])
    expected = np.sort(np.linalg.norm(everything(scene).values - centre, axis=1))[:2000]
    for source in (scene, Scene.open(tmp_path / 'scene.npy', 0)):
        crop = source.crop(0, np.stack([centre, centre]), 2000)
        np.testing.assert_allclose(
            np.sort(np.linalg.norm(crop.values, axis=1)), expected, atol=1e-4
        )
        assert sum(stop - start for start, stop in crop.ranges) < len(xyz) / 4


def test_a_rare_class_survives_subsampling_and_draws_crops():
    xyz = np.random.default_rng(0).random((40_000, 3)) * [2, 2, 0.04]
    labels = ((xyz[:, 0] < 0.01) & (xyz[:, 1] < 0.5)).astype(int)
    labels[xyz[:, 0] > 1.5] = 255
    majority, kept = (
        subsample(chunked(xyz, None, labels), GRID, [], '', 2, keep).scene for keep in (False, True)
    )
    assert np.bincount(everything(majority).labels).tolist() == [1200, 0, 400]
    assert (everything(kept).labels == 1).sum() == 10
    np.random.seed(0)
    assert all(1 in kept.random_crop(50, np.array([0, 1])).labels for _ in range(10))


def test_limits_are_refused_with_the_cause():
    with pytest.raises(InputError, match=r'scan: .*--units'):
        subsample(chunked(np.random.default_rng(0).random((20_000, 3)) * 1e4), GRID, [], 'scan')
    with pytest.raises(InputError, match=r'scan: .*km apart'):
        subsample(chunked(np.array([[0, 0, 0], [1e30, 0, 0]])), GRID, [], 'scan')


def scaled(fields, values):
    scaler = FieldScaler(fields)
    scaler.observe(values)
    return scaler.settled()(values)


@pytest.mark.parametrize('factor', [1 / 255, 1, 256, 257])
def test_colour_depth(factor):
    colours = np.random.default_rng(0).integers(256, size=(500, 3))
    np.testing.assert_allclose(
        scaled(['red', 'green', 'blue'], colours * factor), colours / 255, atol=1e-6
    )


def test_intensity_scale_and_glints():
    values = np.random.default_rng(0).random((5000, 1))
    other = values * 4000 - 2048
    other[:3] = 65535
    np.testing.assert_allclose(
        scaled(['intensity'], other)[3:], scaled(['intensity'], values)[3:], atol=0.01
    )
