# Paper 2's network.
_base_ = './cfsa.py'
model = dict(
    backbone=dict(encoding=dict(type='SAFEE'), pooling=dict(type='SAFSP')),
    neck=None,
    decode_head=dict(in_channels=(32, 32, 128, 256, 512, 1024)),
)
