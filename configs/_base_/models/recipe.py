# A narrower network without absolute positions or HFF, and the losses that suit rare classes.
_base_ = './cfsa.py'
model = dict(
    backbone=dict(
        widths=(16, 48, 96, 128, 192),
        encoding=dict(absolute=False),
        stem_axes='z',
        sparse_bias=1.0,
    ),
    neck=None,
    decode_head=dict(
        in_channels=(32, 32, 96, 192, 256, 384),
        dropout=0.0,
        loss_decode=[
            dict(type='WeightedCrossEntropy', power=0.5),
            dict(type='LovaszLoss', reduction='none'),
        ],
    ),
)
