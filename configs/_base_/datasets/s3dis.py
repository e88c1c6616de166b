_base_ = './loaders.py'
data_root = 'data/s3dis'
test_area = int('{{$S3DIS_TEST_AREA:5}}')
train_areas = [1, 2, 3, 4, 5, 6]
train_areas.remove(test_area)

scene = dict(grid=0.04, crop_points=40960, fields=['red', 'green', 'blue'])
load = [
    dict(type='LoadPointsFromFile', coord_type='DEPTH', load_dim=6, use_dim=6, use_color=True),
    dict(type='LoadLabels'),
]
class_names = [
    'ceiling', 'floor', 'wall', 'beam', 'column', 'window', 'door', 'table', 'chair', 'sofa',
    'bookcase', 'board', 'clutter',
]  # fmt: skip
dataset = dict(
    type='S3DISSegDataset',
    data_root=data_root,
    metainfo=dict(classes=class_names),
    data_prefix=dict(pts='points', pts_semantic_mask='semantic_mask'),
)
train_dataloader = dict(
    batch_size=6,
    sampler=dict(num_samples=500 * 6),
    dataset=dict(
        **dataset,
        ann_files=[f's3dis_infos_Area_{area}.pkl' for area in train_areas],
        scene_idxs=[f'seg_info/Area_{area}_resampled_scene_idxs.npy' for area in train_areas],
        pipeline=[
            dict(type='SampleCrop', load=load, coord_type='DEPTH', **scene),
            _base_.pack_crop,
        ],
    ),
)
val_dataloader = dict(
    dataset=dict(
        **dataset,
        ann_files=f's3dis_infos_Area_{test_area}.pkl',
        pipeline=[*load, _base_.pack_scene],
    )
)
test_dataloader = val_dataloader
tta_pipeline = [*load, _base_.flips]
auto_scale_lr = dict(enable=False, base_batch_size=6)
