# What `cfsa-seg train` starts from. It fills in the paths, classes, fields and grid.
_base_ = [
    '_base_/datasets/loaders.py',
    '_base_/models/recipe.py',
    '_base_/schedules/one_cycle.py',
    '_base_/runtime.py',
]
heights = ['height_2', 'height_8', 'height_28', 'height_76']
model = dict(
    backbone=dict(sampling=dict(type='GridSampling'), stem_channels=32),
    decode_head=dict(type='PointHead', num_classes=4),
    test_cfg=dict(grid=0.3, crop_points=16384, fields=[], derived=heights),
)
train_cfg = dict(fixed_norms=0.25)

dataset = dict(
    type='CloudFolderDataset',
    data_root='data/powerline',
    metainfo=dict(classes=['other', 'ground', 'wire', 'tower'], codes=[1, 2, 14, 15]),
)
crop = dict(type='SampleCrop', keep_rare=True, jitter=0.7, thinning=2.0)
train_dataloader = dict(
    batch_size=3,
    sampler=dict(num_samples=500 * 3),
    dataset=dict(
        **dataset,
        paths=['train'],
        balance=0.7,
        pipeline=[crop, *_base_.turn_and_scale, dict(type='DropFields'), _base_.pack_crop],
    ),
)
load = dict(type='LoadPointsFromFile', coord_type='LIDAR', load_dim=3, use_dim=3)
val_dataloader = dict(dataset=dict(**dataset, paths=['val'], pipeline=[load, _base_.pack_scene]))
test_dataloader = val_dataloader
