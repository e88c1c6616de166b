# Edge-max blocks on a grid pyramid, with heights over the terrain and a label for each raw point.
# A config adds num_classes, and the grid, crop_points and fields of test_cfg.
model = dict(
    type='CFSASegmentor',
    data_preprocessor=dict(type='Det3DDataPreprocessor'),
    backbone=dict(
        type='CFSABackbone',
        widths=(16, 40, 72, 112, 128),
        ratios=(4, 4, 4, 4, 2),
        sampling=dict(type='GridSampling'),
        block=[dict(type='EdgeMaxBlock', steps=steps) for steps in (1, 2, 2, 2, 1)],
        encoding=dict(type='LCE', absolute=False),
        stem_axes='',
        stem_channels=32,
    ),
    decode_head=dict(
        type='PointHead',
        dropout=0.0,
        loss_decode=[
            dict(type='WeightedCrossEntropy', power=0.5),
            dict(type='LovaszLoss', reduction='none'),
        ],
    ),
    test_cfg=dict(
        derived=['height_2', 'height_8', 'height_28', 'height_76', 'height_240', 'height_720']
    ),
)
