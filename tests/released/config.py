# A config as release 0.1.0 took it. It trained checkpoint.pth on cloud.laz for two epochs.
custom_imports = dict(imports=['cfsa_seg.plugin'])
default_scope = 'mmdet3d'
runner_type = 'mmdet3d.CFSARunner'
scene = dict(grid=0.5, crop_points=2048, fields=['intensity', 'return_number'])
model = dict(
    type='CFSASegmentor',
    data_preprocessor=dict(type='Det3DDataPreprocessor'),
    backbone=dict(
        type='CFSABackbone',
        in_channels=5,
        widths=(8, 8, 16),
        ratios=(4, 4, 2),
        encoding=dict(type='LCE', absolute=False),
        pooling=dict(type='CFSA'),
        stem_axes='z',
        sparse_bias=1.0,
    ),
    neck=dict(type='HFF', in_channels=(16, 16, 16, 32), levels=(2, 3)),
    decode_head=dict(
        type='CFSAHead',
        num_classes=4,
        in_channels=(16, 16, 16, 64),
        dropout=0.0,
        loss_decode=dict(type='WeightedCrossEntropy', power=0.5),
    ),
    test_cfg=scene,
)
dataset = dict(
    type='CloudFolderDataset',
    paths=['cloud.laz'],
    fields=scene['fields'],
    metainfo=dict(classes=['ground', 'vegetation', 'building', 'wire'], codes=[2, 5, 6, 14]),
    merged=[(3, 1), (4, 1)],
)
pack = dict(type='Pack3DDetInputs', keys=['points', 'pts_semantic_mask'])
train_dataloader = dict(
    batch_size=2,
    sampler=dict(type='CropSampler', num_samples=120),
    dataset=dict(**dataset, pipeline=[dict(type='SampleCrop', **scene), pack]),
)
test_dataloader = dict(
    batch_size=1,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(
        **dataset,
        test_mode=True,
        pipeline=[
            dict(type='LoadPointsFromFile', coord_type='LIDAR', load_dim=5, use_dim=5),
            dict(type='Pack3DDetInputs', keys=['points']),
        ],
    ),
)
test_evaluator = dict(type='SceneMetric')
test_cfg = dict()
optim_wrapper = dict(type='OptimWrapper', optimizer=dict(type='Adam', lr=0.01))
param_scheduler = [dict(type='ExponentialLR', gamma=0.95, by_epoch=True, end=10**6)]
train_cfg = dict(by_epoch=True, max_epochs=2)
default_hooks = dict(checkpoint=dict(type='PlainCheckpointHook', interval=1))
randomness = dict(seed=0)
