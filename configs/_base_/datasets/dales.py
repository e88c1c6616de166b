# DALES as it unpacks, with train/ and test/. The network sees coordinates alone.
_base_ = './loaders.py'
data_root = 'data/dales_las'

scene = dict(grid=0.25, crop_points=65536, fields=[])
codes = {
    'ground': 1, 'vegetation': 2, 'cars': 3, 'trucks': 4, 'power lines': 5, 'fences': 6,
    'poles': 7, 'buildings': 8,
}  # fmt: skip
dataset = dict(
    type='CloudFolderDataset',
    data_root=data_root,
    metainfo=dict(classes=list(codes), codes=list(codes.values())),
)
train_dataloader = dict(
    batch_size=3,
    sampler=dict(num_samples=500 * 3),
    dataset=dict(
        **dataset,
        paths=['train'],
        pipeline=[dict(type='SampleCrop', **scene), *_base_.turn_and_scale, _base_.pack_crop],
    ),
)
load = dict(type='LoadPointsFromFile', coord_type='LIDAR', load_dim=3, use_dim=3)
val_dataloader = dict(dataset=dict(**dataset, paths=['test'], pipeline=[load, _base_.pack_scene]))
test_dataloader = val_dataloader
auto_scale_lr = dict(enable=False, base_batch_size=3)
