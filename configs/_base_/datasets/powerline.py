# Paper 2's classes, for your own coloured clouds in data_root/train and data_root/val.
_base_ = './loaders.py'
data_root = 'data/powerline'

scene = dict(grid=0.06, crop_points=65536, fields=['red', 'green', 'blue'])
# ASPRS codes. It has none for hard scape and vehicles, so they take 1 and 31.
codes = {
    'scanning artefact': 7, 'man-made terrain': 11, 'natural terrain': 2, 'vegetation': 5,
    'building': 6, 'hard scape': 1, 'vehicle': 31, 'tower': 15, 'wire': 14,
}  # fmt: skip
dataset = dict(
    type='CloudFolderDataset',
    data_root=data_root,
    fields=scene['fields'],
    metainfo=dict(classes=list(codes), codes=list(codes.values())),
    merged=[(3, 3), (4, 3), (13, 8), (18, 0)],  # Lower vegetation, shield wires and high noise.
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
load = dict(type='LoadPointsFromFile', coord_type='LIDAR', load_dim=6, use_dim=6)
val_dataloader = dict(dataset=dict(**dataset, paths=['val'], pipeline=[load, _base_.pack_scene]))
test_dataloader = val_dataloader
auto_scale_lr = dict(enable=False, base_batch_size=3)
