_base_ = [
    '_base_/datasets/dales.py',
    '_base_/models/randla.py',
    '_base_/schedules/paper.py',
    '_base_/runtime.py',
]
model = dict(backbone=dict(in_channels=3), decode_head=dict(num_classes=8), test_cfg=_base_.scene)
