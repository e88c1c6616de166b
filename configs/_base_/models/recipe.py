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
        _delete_=True,
        type='CFSAHead',
        dropout=0.0,
        loss_decode=[
            dict(type='WeightedCrossEntropy', power=0.5),
            dict(type='LovaszLoss', reduction='none'),
        ],
    ),
)
