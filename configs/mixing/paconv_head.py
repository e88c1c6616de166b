# Our backbone without HFF under a stock head and a stock loss.
_base_ = '../cfsa_s3dis.py'
model = dict(
    neck=None,
    decode_head=dict(
        _delete_=True,
        type='PAConvHead',
        fp_channels=(
            (1024 + 512, 256),
            (256 + 256, 256),
            (256 + 128, 128),
            (128 + 32, 64),
            (64 + 32, 64),
        ),
        channels=64,
        num_classes=13,
        ignore_index=13,
        loss_decode=dict(type='mmdet.CrossEntropyLoss', avg_non_ignore=True),
    ),
)
