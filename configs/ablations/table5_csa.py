# Paper 1, table 5.
_base_ = '../cfsa_s3dis.py'
model = dict(backbone=dict(pooling=dict(type='CSA')))
