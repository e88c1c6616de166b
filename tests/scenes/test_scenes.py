import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from cfsa_seg import InputError, table
from cfsa_seg.errors import faults_of
from cfsa_seg.fields import FieldSet
from cfsa_seg.io import Cloud
from cfsa_seg.scenes import Scene, Subsampled, cubes, training_scene

GRID = 0.05


def subsample(xyz, fields=None, labels=None, **options):
    """In three chunks."""
    fields = fields or {}
    chunks = (
        Cloud(
            xyz[rows],
            {n: v[rows] for n, v in fields.items()},
            None if labels is None else labels[rows],
        )
        for rows in np.array_split(np.arange(len(xyz)), 3)
    )
    return Subsampled(chunks, GRID, FieldSet(list(fields)), **options)


def everything(scene):
    return scene.crop(0, np.zeros((2, 3)), 10**9)


@given(seed=st.integers(0, 999), n=st.integers(1, 3000), size=st.sampled_from([0.2, 2, 20]))
def test_each_point_gets_the_mean_of_its_cell(seed, n, size):
    random = np.random.default_rng(seed)
    xyz, values = (random.random((n, 3)) - 0.5) * [size, size, 0.1], random.random(n)
    xyz[::7, 1] = np.nan
    cloud = subsample(xyz, {'any': values})

    def voxels_mean(points, voxels):
        return voxels['values'][points.voxels, 3]

    means = cloud.spread(voxels_mean, cloud.scene.voxels, np.float32(-1))[:]
    finite = np.isfinite(xyz).all(1)
    _, cell = np.unique(np.floor(xyz[finite] / GRID), axis=0, return_inverse=True)
    expected = np.bincount(cell, values[finite]) / np.bincount(cell)
    np.testing.assert_allclose(means[finite], expected[cell], rtol=1e-5)
    assert (means[~finite] == -1).all() and len(cloud.scene.voxels) == len(expected)


def test_a_crop_is_the_nearest_voxels_in_memory_on_disk_and_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(table, '_IN_MEMORY', 1000)
    xyz = np.random.default_rng(0).random((30_000, 3)) * [30, 30, 0.2]
    scene = subsample(xyz, scratch=tmp_path).scene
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
        subsample(xyz, None, labels, num_labels=2, keep_rare=keep).scene for keep in (False, True)
    )
    assert np.bincount(everything(majority).labels).tolist() == [1200, 0, 400]
    assert (everything(kept).labels == 1).sum() == 10
    np.random.seed(0)
    assert all(1 in kept.random_crop(50, np.array([0, 1])).labels for _ in range(10))


def test_limits_are_refused_with_the_cause():
    with pytest.raises(InputError, match=r'scan: .*--units'), faults_of('scan'):
        subsample(np.random.default_rng(0).random((20_000, 3)) * 1e4)
    with pytest.raises(InputError, match=r'scan: .*km apart'), faults_of('scan'):
        subsample(np.array([[0, 0, 0], [1e30, 0, 0]]))


@pytest.mark.parametrize('piece', [1_000_000, 5000])
def test_training_draws_real_points_of_each_voxel(tmp_path, monkeypatch, piece):
    monkeypatch.setattr(cubes, 'CHUNK', piece)
    xyz = np.random.default_rng(0).random((40_000, 3)) * [30, 0.1, 0.05]
    labels = (xyz[:, 2] > 0.035).astype(int)  # Both classes are in every voxel.
    scene = training_scene(subsample(xyz, {'x': xyz[:, 0]}, labels, num_labels=2), raw_points=True)
    scene.save(tmp_path / 'scene.npy')
    scene, centre = Scene.open(tmp_path / 'scene.npy', 1), np.array([12.8, 0, 0])
    crop = scene.crop(0, np.stack([centre, centre]), 500)
    points, others = scene.points.one_of_each(crop), scene.points.one_of_each(crop)
    drawn = crop.values + points['values'] * [GRID, GRID, GRID, 1]
    distances, rows = KDTree(xyz).query(drawn[:, :3] + centre)
    assert distances.max() < 1e-5 and (points['label'] == labels[rows]).all()
    np.testing.assert_allclose(drawn[:, 3], xyz[rows, 0], atol=1e-4)
    assert 0.2 < points['label'].mean() < 0.4 and (points != others).mean() > 0.7
