# Paper 1's network. A config adds in_channels, num_classes and its data set's `scene` as test_cfg.
model = dict(
    type='CFSASegmentor',
    data_preprocessor=dict(type='Det3DDataPreprocessor'),
    backbone=dict(
        type='CFSABackbone',
        widths=(16, 64, 128, 256, 512),
        ratios=(4, 4, 4, 4, 2),
        num_neighbours=16,
        encoding=dict(type='LCE'),
        pooling=dict(type='CFSA'),
    ),
    neck=dict(type='HFF', in_channels=(32, 32, 128, 256, 512, 1024)),
    decode_head=dict(
        type='CFSAHead',
        in_channels=(32, 32, 128, 256, 512, 1024 + 128),
        loss_decode=dict(type='WeightedCrossEntropy'),
    ),
)
