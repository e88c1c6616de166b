# Paper 1, table 4.
_base_ = '../cfsa_s3dis.py'
model = dict(backbone=dict(pooling=dict(type='AttentivePooling')))
