"""Small generated data sets in the benchmarks' real layouts."""

import pickle
from pathlib import Path

import laspy
import numpy as np
import pytest
from plyfile import PlyData, PlyElement

from cfsa_seg.io import write_las
from cfsa_seg.prepare import prepare_s3dis, prepare_semantic3d, prepare_semantickitti
from cfsa_seg.synthetic import room, write_raw_s3dis

CONFIGS = Path(__file__).parents[2] / 'configs'


def coloured(seed):
    cloud = room(seed, 2500)
    return np.c_[cloud.xyz, np.stack(list(cloud.fields.values()), 1)].astype('f4'), cloud.labels


def write_semantickitti(root):
    for seed, (sequence, frame) in enumerate([(0, 0), (0, 1), (8, 0), (11, 0), (11, 1), (12, 0)]):
        points, labels = coloured(seed)
        folder = root / 'sequences' / f'{sequence:02}'
        (folder / 'velodyne').mkdir(parents=True, exist_ok=True)
        (points[:, :4] / [1, 1, 1, 255] - [2, 2, 1.7, 0]).astype('f4').tofile(
            folder / 'velodyne' / f'{frame:06}.bin'
        )
        if sequence < 11:
            (folder / 'labels').mkdir(exist_ok=True)
            ids = np.array([70, 40, 50, 0, 80, 52, 51, 10, 252, 30, 11, 81, 99])[labels] + (7 << 16)
            ids.astype('u4').tofile(folder / 'labels' / f'{frame:06}.label')
    prepare_semantickitti(root, root)


def write_semantic3d(root):
    (root / 'raw').mkdir(parents=True)
    scans = ['bildstein_station1_xyz_intensity_rgb', 'bildstein_station3_xyz_intensity_rgb']
    unlabelled = ['sg27_station10_rgb_intensity-reduced', 'birdfountain_station1_xyz_intensity_rgb']
    for seed, name in enumerate(scans + unlabelled):
        points, labels = coloured(seed)
        np.savetxt(
            root / 'raw' / f'{name}.txt',
            np.insert(points, 3, -900, 1),
            '%.3f %.3f %.3f %d %d %d %d',
        )
        if name in scans:
            np.savetxt(root / 'raw' / f'{name}.labels', labels % 9, '%d')
    prepare_semantic3d(root / 'raw', root, 1)


def write_scannet(root):
    for folder in ('points', 'semantic_mask', 'seg_info'):
        (root / folder).mkdir(parents=True)
    np.save(root / 'seg_info' / 'train_resampled_scene_idxs.npy', [0, 0])
    for seed, split in enumerate(['train', 'val', 'test']):
        (points, labels), name = coloured(seed), f'scene070{seed}_00.bin'
        points.tofile(root / 'points' / name)
        entry = {'lidar_points': {'lidar_path': name, 'num_pts_feats': 6}}
        if split != 'test':
            (labels * 3).tofile(root / 'semantic_mask' / name)
            entry['pts_semantic_mask_path'] = name
        (root / f'scannet_infos_{split}.pkl').write_bytes(
            pickle.dumps({'metainfo': {}, 'data_list': [entry]})
        )


def write_dales(root):
    """The LAS release, and beside it DALES Objects, which has the same points as PLY."""
    for seed, tile in enumerate(['train/5080_54435', 'train/5190_54400', 'test/5080_54400']):
        points, labels = coloured(seed)
        xyz, codes = 10 * points[:, :3], labels % 9
        las = laspy.create(point_format=1, file_version='1.2')
        las.header.offsets, las.header.scales = [508_000, 5_443_500, 0], [0.01] * 3
        las.x, las.y, las.z = (xyz + las.header.offsets).T
        las.classification = codes
        for release in ('dales_las', 'DALESObjects'):
            (root / release / tile).parent.mkdir(parents=True, exist_ok=True)
        las.write(root / 'dales_las' / f'{tile}.las')
        rows = np.rec.fromarrays(
            [*xyz.T, points[:, 3], codes, labels],
            formats='f4,f4,f4,i4,i4,i4',
            names='x,y,z,intensity,sem_class,ins_class',
        )
        PlyData([PlyElement.describe(rows, 'testing')]).write(
            root / 'DALESObjects' / f'{tile}_new.ply'
        )


def write_toronto3d(root):
    """CloudCompare's export: UTM coordinates as doubles, and the labels as floats."""
    root.mkdir()
    (root / 'Mavericks_classes_9.txt').write_text('Unclassified 0\nGround 1\n')
    for number in range(1, 5):
        points, labels = coloured(number)
        xyz = points[:, :3] + np.array([627_285, 4_841_948 + 250 * number, 140])
        rows = np.rec.fromarrays(
            [*xyz.T, *points[:, 3:].T, *np.full((3, len(xyz)), np.nan), labels % 9],
            formats='f8,f8,f8,u1,u1,u1,f4,f4,f4,f4',
            names='x,y,z,red,green,blue,'
            'scalar_Intensity,scalar_GPSTime,scalar_ScanAngleRank,scalar_Label',
        )
        PlyData([PlyElement.describe(rows, 'vertex')]).write(root / f'L00{number}.ply')


@pytest.fixture(scope='session')
def project(tmp_path_factory):
    """A folder with data/, as the configs expect to find it."""
    root = tmp_path_factory.mktemp('project')
    write_raw_s3dis(root / 'raw', rooms_per_area=3, points=2500)
    prepare_s3dis(root / 'raw', root / 'data' / 's3dis', 1)
    write_semantickitti(root / 'data' / 'semantickitti')
    write_semantic3d(root / 'data' / 'semantic3d')
    write_scannet(root / 'data' / 'scannet')
    write_dales(root / 'data')
    write_toronto3d(root / 'data' / 'Toronto_3D')
    for seed, split in enumerate(['train', 'val']):
        write_las(root / 'data' / 'powerline' / split / 'a.laz', room(seed, 2500))
    return root


@pytest.fixture
def in_project(project, monkeypatch):
    monkeypatch.chdir(project)


@pytest.fixture(scope='session')
def brief():
    """Options for a short run on small crops."""
    return lambda steps=1, epochs=1: [
        '--cfg-options',
        f'train_cfg.max_epochs={epochs}',
        f'train_dataloader.sampler.num_samples={2 * steps}',
        'train_dataloader.batch_size=2',
        'train_dataloader.num_workers=0',
        'train_dataloader.dataset.pipeline.0.crop_points=2048',
        'model.test_cfg.crop_points=2048',
        'randomness.seed=0',
    ]


@pytest.fixture(scope='session')
def s3dis_run(project, brief):
    from cfsa_seg.plugin import scripts

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project)
        scripts.train([str(CONFIGS / 'cfsa_s3dis.py'), *brief(steps=150, epochs=2)])
    return project / 'work_dirs' / 'cfsa_s3dis'
