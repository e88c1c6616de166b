# The recipe in place of the paper's settings. Any data set's base can stand in the first place.
_base_ = [
    '_base_/datasets/semantickitti.py',
    '_base_/models/recipe.py',
    '_base_/schedules/one_cycle.py',
    '_base_/runtime.py',
]
scene = dict(grid=0.1, crop_points=16384, fields=['intensity'])
model = dict(decode_head=dict(num_classes=19), test_cfg=scene)

crop = dict(type='SampleCrop', load=_base_.load, keep_rare=True, thinning=2.0)
train_dataloader = dict(
    dataset=dict(pipeline=[crop, *_base_.turn_and_scale, dict(type='DropFields'), _base_.pack_crop])
)
