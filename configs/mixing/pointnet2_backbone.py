# HFF and our head on the stock PointNet++. Its level 0 is the input's colour.
_base_ = '../cfsa_s3dis.py'
model = dict(
    backbone=dict(
        _delete_=True,
        type='PointNet2SASSG',
        in_channels=6,
        num_points=(1024, 256, 64, 16),
        radius=(0.1, 0.2, 0.4, 0.8),
        num_samples=(32, 32, 32, 32),
        sa_channels=((32, 32, 64), (64, 64, 128), (128, 128, 256), (256, 256, 512)),
        fp_channels=(),
    ),
    neck=dict(in_channels=(3, 64, 128, 256, 512)),
    decode_head=dict(in_channels=(3, 64, 128, 256, 512 + 128)),
    test_cfg=dict(crop_points=4096),
)
_base_.train_dataloader.dataset.pipeline[0].crop_points = 4096
