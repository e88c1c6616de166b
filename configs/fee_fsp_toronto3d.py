_base_ = [
    '_base_/datasets/toronto3d.py',
    '_base_/models/fee_fsp.py',
    '_base_/schedules/paper.py',
    '_base_/runtime.py',
]
model = dict(backbone=dict(in_channels=6), decode_head=dict(num_classes=8), test_cfg=_base_.scene)
