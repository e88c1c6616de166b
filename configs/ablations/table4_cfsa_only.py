# Paper 1, table 4. Its other rows are table4_hff_only, randla_s3dis and cfsa_s3dis.
_base_ = '../randla_s3dis.py'
model = dict(backbone=dict(pooling=dict(type='CFSA')))
