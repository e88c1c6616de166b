import os
import pickle

import numpy as np
import pytest

from cfsa_seg.prepare import S3DIS_CLASSES, main, prepare_s3dis, prepare_semantic3d


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob('*') if path.is_file()}


def entries(path):
    return pickle.loads(path.read_bytes())['data_list']


def names(path):
    return [entry['lidar_points']['lidar_path'] for entry in entries(path)]


def run(dataset, root, out, workers=1):
    return main([dataset, f'--root-path={root}', f'--out-dir={out}', f'--workers={workers}'])


def stock_dataset(**config):
    import cfsa_seg.plugin  # noqa: F401, I001
    from mmdet3d.registry import DATASETS
    from mmengine.registry import DefaultScope

    with DefaultScope.overwrite_default_scope('mmdet3d'):
        return DATASETS.build(config)


@pytest.fixture
def out(tmp_path):
    return tmp_path / 'out'


@pytest.fixture
def s3dis(tmp_path):
    release = tmp_path / 'raw/Stanford3dDataset_v1.2_Aligned_Version'
    rows = '1 2 3 185\x00187 9\n103.0\x100000 -9.1\x160 3.5 1 2 3\n'
    put(release / 'Area_5/hallway_6/Annotations/ceiling_1.txt', rows)
    put(release / 'Area_5/hallway_6/Annotations/stairs_1.txt', '2 2 4 4 5 6\n')
    put(release / 'Area_5/hallway_6/Annotations/._floor_1.txt', b'\0\5')
    put(release / 'Area_5/Area_5_alignmentAngle.txt', '## angles\n')
    put(release / 'Area_1/office_1/Annotations/chair_1.txt', '0 0 0 1 2 3\n' * 9000)
    put(release / 'Area_1/office_2/Annotations/wall_1.txt', '0 0 0 1 2 3\n' * 4000)
    return release


@pytest.mark.parametrize('workers', [1, 2])
def test_s3dis(s3dis, out, workers):
    raw = contents(s3dis)
    assert run('s3dis', s3dis.parent, out, workers) == 0
    assert contents(s3dis) == raw
    expected = [[0, 11.1, 0, 185, 187, 9], [102, 0, 0.5, 1, 2, 3], [1, 11.1, 1, 4, 5, 6]]
    points = np.fromfile(out / 'points/Area_5_hallway_6.bin', np.float32)
    np.testing.assert_allclose(points.reshape(-1, 6), expected, rtol=1e-6)
    assert np.fromfile(out / 'semantic_mask/Area_5_hallway_6.bin', np.int64).tolist() == [0, 0, 12]
    assert np.load(out / 'seg_info/Area_1_resampled_scene_idxs.npy').tolist() == [0, 0, 1]
    weights = np.load(out / 'seg_info/Area_1_label_weight.npy')
    np.testing.assert_allclose(weights[[0, 8]], 1 / np.log([1.2, 1.2 + 9 / 13]), rtol=1e-6)


def test_stock_s3dis_dataset_reads_it(s3dis, out):
    prepare_s3dis(s3dis, out, 1)
    dataset = stock_dataset(
        type='S3DISSegDataset',
        data_root=str(out),
        ann_files=[f's3dis_infos_Area_{area}.pkl' for area in (1, 5)],
        scene_idxs=[f'seg_info/Area_{area}_resampled_scene_idxs.npy' for area in (1, 5)],
        metainfo=dict(classes=S3DIS_CLASSES),
        data_prefix=dict(pts='points', pts_semantic_mask='semantic_mask'),
        pipeline=[
            dict(type='LoadPointsFromFile', coord_type='DEPTH', load_dim=6, use_dim=6),
            dict(
                type='LoadAnnotations3D', with_bbox_3d=False, with_label_3d=False, with_seg_3d=True
            ),
        ],
    )
    assert dataset.METAINFO['classes'] == S3DIS_CLASSES
    assert [len(dataset[index]['points']) for index in range(4)] == [9000, 9000, 4000, 3]
    assert dataset[3]['pts_semantic_mask'].tolist() == [0, 0, 12]


def test_a_rerun_redoes_only_what_changed(s3dis, out):
    prepare_s3dis(s3dis, out, 1)
    os.utime(out / 'points/Area_1_office_1.bin', (0, 0))
    (out / 'semantic_mask/Area_5_hallway_6.bin').unlink()
    wall = s3dis / 'Area_1/office_2/Annotations/wall_1.txt'
    wall.rename(wall.with_name('door_1.txt'))
    prepare_s3dis(s3dis, out, 1)
    assert (out / 'points/Area_1_office_1.bin').stat().st_mtime == 0
    assert (out / 'semantic_mask/Area_5_hallway_6.bin').stat().st_size == 24
    assert set(np.fromfile(out / 'semantic_mask/Area_1_office_2.bin', np.int64)) == {6}


def test_one_bad_room_leaves_the_others(s3dis, out, capsys):
    prepare_s3dis(s3dis, out, 1)
    bad = put(s3dis / 'Area_1/office_1/Annotations/chair_1.txt', '0 0 0 1 2 3\n0 0')
    assert run('s3dis', s3dis, out, 2) == 1
    assert capsys.readouterr().err == f"error: {bad}: line 2 has 2 values, not 6: '0 0'\n"
    assert names(out / 's3dis_infos_Area_1.pkl') == ['Area_1_office_2.bin']
    assert sorted(path.name for path in out.glob('points/[!.]*')) == [
        'Area_1_office_2.bin',
        'Area_5_hallway_6.bin',
    ]


@pytest.mark.parametrize('name', ['semantic_mask/Area_5_hallway_6.bin', 's3dis_infos_Area_5.pkl'])
def test_a_corrected_file_needs_overwrite(s3dis, out, capsys, name):
    prepare_s3dis(s3dis, out, 1)
    ours = (out / name).read_bytes()
    (out / name).write_bytes(corrected := b'\1' + ours[1:])
    (missing := out / 'points/Area_1_office_1.bin').unlink()
    assert run('s3dis', s3dis, out, 1) == 1
    assert f'{name}: was changed' in capsys.readouterr().err
    assert (out / name).read_bytes() == corrected and not missing.exists()
    assert main(['s3dis', f'--root-path={s3dis}', f'--out-dir={out}', '--overwrite']) == 0
    assert (out / name).read_bytes() == ours


def test_touching_and_protecting_redoes_nothing(s3dis, out):
    prepare_s3dis(s3dis, out, 1)
    for path in s3dis.rglob('*.txt'):
        os.utime(path, (0, 0))
    outputs = [path for suffix in ('bin', 'pkl', 'npy') for path in out.rglob(f'*.{suffix}')]
    for path in outputs:
        path.chmod(0o444)
    assert run('s3dis', s3dis, out, 1) == 0
    assert {path.stat().st_mode & 0o777 for path in outputs} == {0o444}


def test_an_area_prepared_by_mmdet3d_is_left(s3dis, out):
    files = ('s3dis_infos_Area_5.pkl', 'instance_mask/Area_5_a.bin', 'points/Area_5_hallway_6.bin')
    stock = [put(out / name, 'stock') for name in files]
    assert list(prepare_s3dis(s3dis, out, 1).indexed.values()) == [2]
    assert {path.read_text() for path in stock} == {'stock'}


@pytest.mark.parametrize('dataset', ['s3dis', 'semantic3d', 'semantickitti'])
def test_missing_download(tmp_path, out, capsys, dataset):
    assert run(dataset, tmp_path / 'raw', out) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert 'unpack' in message and not out.exists()


def test_semantic3d(tmp_path, out):
    root, rows = tmp_path / 'raw', '1.5 2 3 -900 4 5 6\n7 8 9 100 1 2 3\n'
    scans = {
        'train': 'station1_xyz_intensity_rgb',
        'val': 'sg27_station2_intensity_rgb',
        'reduced8': 'sg28_Station2_rgb_intensity-reduced',
        'semantic8': 'sg27_station10_intensity_rgb',
    }
    for name in (*scans.values(), 'sg27_station1_intensity_rgb'):
        put(root / f'{name}.txt', rows)
    put(root / 'labels/neugasse_station1_xyz_intensity_rgb.labels', '0\n8\n')
    put(root / 'sg27_station2_intensity_rgb.labels', '1\n2\n')
    report = prepare_semantic3d(root, out, 2)
    assert not report.failed and len(report.skipped) == 1
    for split, name in scans.items():
        (entry,) = entries(out / f'semantic3d_infos_{split}.pkl')
        assert entry['lidar_points'] == {'lidar_path': f'{name}.bin', 'num_pts_feats': 7}
        assert ('pts_semantic_mask_path' in entry) == (split in ('train', 'val'))
        points = np.fromfile(out / f'points/{name}.bin', np.float32)
        assert points.tolist() == list(map(float, rows.split()))
    assert np.fromfile(out / f'semantic_mask/{scans["train"]}.bin', np.int64).tolist() == [0, 8]


def test_semantic3d_far_from_the_origin(tmp_path, out):
    put(tmp_path / 'raw/a.txt', '627285.01 4841948.01 3 0 0 0 0\n627285.02 4841948.02 3 0 0 0 0\n')
    put(tmp_path / 'raw/a.labels', '1\n1\n')
    prepare_semantic3d(tmp_path / 'raw', out, 1)
    assert entries(out / 'semantic3d_infos_train.pkl')[0]['offset'] == [627285, 4841948, 0]
    xyz = np.fromfile(out / 'points/a.bin', np.float32).reshape(2, 7)[:, :3]
    np.testing.assert_allclose(xyz, [[0.01, 0.01, 3], [0.02, 0.02, 3]], atol=1e-6)


@pytest.mark.parametrize('labels', ['1\n', '1\n2\n3\n', '1\n9\n'])
def test_semantic3d_wrong_labels(tmp_path, out, labels):
    put(tmp_path / 'raw/a.txt', '1 2 3 4 5 6 7\n' * 2)
    put(tmp_path / 'raw/a.labels', labels)
    (fault,) = prepare_semantic3d(tmp_path / 'raw', out, 1).failed
    assert 'a.txt' in fault and 'labels' in fault
    assert not contents(out / 'points') and not entries(out / 'semantic3d_infos_train.pkl')


@pytest.fixture
def kitti(tmp_path):
    sequences = tmp_path / 'raw/sequences'
    for scan in ('00/000000', '00/000009', '01/000000', '08/000003', '11/000000'):
        put(sequences / f'{scan[:2]}/velodyne/{scan[3:]}.bin', np.ones((2, 4), 'f4').tobytes())
        if scan[:2] in ('00', '08'):
            labels = np.array([3 << 16 | 10, 40], 'u4')
            put(sequences / f'{scan[:2]}/labels/{scan[3:]}.label', labels.tobytes())
    return sequences.parent


@pytest.mark.parametrize('in_place', [False, True])
def test_semantickitti_indexes_what_is_there(kitti, out, capsys, in_place):
    out = kitti if in_place else out
    put(kitti / 'sequences/00/labels/000000.label', bytes(4))
    assert run('semantickitti', kitti, out) == run('semantickitti', kitti, out) == 1
    assert '000000.label: does not have one label' in capsys.readouterr().err
    splits = ('train', 'val', 'test', 'trainval')
    train, val, test, both = (names(out / f'semantickitti_infos_{split}.pkl') for split in splits)
    assert train == ['sequences/00/velodyne/000009.bin']
    assert val == ['sequences/08/velodyne/000003.bin']
    assert test == ['sequences/11/velodyne/000000.bin']
    assert both == train + val


def test_stock_semantickitti_dataset_reads_it(kitti, out):
    assert run('semantickitti', kitti, out) == 0
    assert os.listdir(kitti) == ['sequences']
    labels = dict(with_seg_3d=True, seg_3d_dtype='np.int32', dataset_type='semantickitti')
    dataset = stock_dataset(
        type='SemanticKittiDataset',
        data_root=str(out),
        ann_file='semantickitti_infos_train.pkl',
        metainfo=dict(palette=[[0, 0, 0]], classes=['car'], max_label=40, seg_label_mapping={}),
        pipeline=[
            dict(type='LoadPointsFromFile', coord_type='LIDAR', load_dim=4, use_dim=4),
            dict(
                type='LoadAnnotations3D',
                with_bbox_3d=False,
                with_label_3d=False,
                seg_offset=2**16,
                **labels,
            ),
        ],
    )
    assert len(dataset) == 2
    assert dataset[1]['pts_semantic_mask'].tolist() == [10, 40]
