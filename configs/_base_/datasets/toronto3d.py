# Toronto-3D's four PLY files. L002 is the test set.
_base_ = './loaders.py'
data_root = 'data/Toronto_3D'

scene = dict(grid=0.06, crop_points=65536, fields=['red', 'green', 'blue'])
codes = {
    'road': 1, 'road marking': 2, 'natural': 3, 'building': 4, 'utility line': 5, 'pole': 6,
    'car': 7, 'fence': 8,
}  # fmt: skip
dataset = dict(
    type='CloudFolderDataset',
    data_root=data_root,
    fields=scene['fields'],
    metainfo=dict(classes=list(codes), codes=list(codes.values())),
)
train_dataloader = dict(
    batch_size=3,
    sampler=dict(num_samples=500 * 3),
    dataset=dict(
        **dataset,
        paths=['L001.ply', 'L003.ply', 'L004.ply'],
        pipeline=[dict(type='SampleCrop', **scene), *_base_.turn_and_scale, _base_.pack_crop],
    ),
)
load = dict(type='LoadPointsFromFile', coord_type='LIDAR', load_dim=6, use_dim=6)
val_dataloader = dict(
    dataset=dict(**dataset, paths=['L002.ply'], pipeline=[load, _base_.pack_scene])
)
test_dataloader = val_dataloader
auto_scale_lr = dict(enable=False, base_batch_size=3)
