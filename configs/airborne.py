# The shipped model. tools/build_airborne.py prepares its data and runs this.
_base_ = ['_base_/models/recipe.py', '_base_/schedules/one_cycle.py', '_base_/runtime.py']

model = dict(
    decode_head=dict(
        num_classes=10,
        # Those of cfsa_seg.airborne.LABEL_SETS.
        label_sets=[
            [1, 5],
            [0, 1, 2],
            [0, 2],
            [0, 3],
            [0, 2, 3],
            [0, 2, 7],
            [0, 3, 6, 7],
            [0, 2, 3, 6, 7],
        ],
        loss_decode=[
            dict(type='WeightedCrossEntropy', power=0.25),
            dict(type='LovaszLoss', reduction='none', loss_weight=0.5),
        ],
    ),
    test_cfg=dict(
        grid=0.5,
        crop_points=16384,
        fields=[],
        derived=['earlier_returns', 'later_returns', *_base_.model.test_cfg.derived],
        height_bands=[0.5, 1.5],
        airborne=True,
    ),
)
train_dataloader = dict(
    batch_size=16,
    num_workers=14,
    persistent_workers=True,
    sampler=dict(type='CropSampler', num_samples=500 * 16),
    dataset=dict(
        type='AirborneDataset',
        data_root='work_dirs/airborne/data',
        pipeline=[
            dict(type='SampleAlteredCrop', keep_rare=True, jitter=0.7),
            dict(type='Pack3DDetInputs', keys=['points', 'pts_semantic_mask']),
        ],
    ),
)
val_cfg = None
test_cfg = None
randomness = dict(seed=0)
