# Our backbone and HFF under a stock head. Each step takes the coarser width plus the skip's; this
# head drops the finest skip.
_base_ = '../cfsa_s3dis.py'
model = dict(
    decode_head=dict(
        _delete_=True,
        type='PointNet2Head',
        fp_channels=(
            (1152 + 512, 256),
            (256 + 256, 256),
            (256 + 128, 128),
            (128 + 32, 64),
            (64, 64),
        ),
        channels=64,
        num_classes=13,
        ignore_index=13,
        loss_decode=dict(type='WeightedCrossEntropy'),
    )
)
