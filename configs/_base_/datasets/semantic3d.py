_base_ = './loaders.py'
data_root = 'data/semantic3d'

scene = dict(grid=0.06, crop_points=65536, fields=['red', 'green', 'blue'])
dataset = dict(type='Semantic3DDataset', data_root=data_root, fields=scene['fields'])
train_dataloader = dict(
    batch_size=3,
    sampler=dict(num_samples=500 * 3),
    dataset=dict(
        **dataset,
        ann_file='semantic3d_infos_train.pkl',
        pipeline=[dict(type='SampleCrop', **scene), *_base_.turn_and_scale, _base_.pack_crop],
    ),
)
load = dict(type='LoadPointsFromFile', coord_type='LIDAR', load_dim=7, use_dim=[0, 1, 2, 4, 5, 6])
val_dataloader = dict(
    dataset=dict(**dataset, ann_file='semantic3d_infos_val.pkl', pipeline=[load, _base_.pack_scene])
)
test_dataloader = val_dataloader
test_evaluator = dict(submission='semantic3d')
auto_scale_lr = dict(enable=False, base_batch_size=3)
