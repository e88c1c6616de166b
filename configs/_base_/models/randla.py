# The baseline: attentive pooling and no HFF.
_base_ = './fee_fsp.py'
model = dict(backbone=dict(encoding=dict(type='LCE'), pooling=dict(type='AttentivePooling')))
