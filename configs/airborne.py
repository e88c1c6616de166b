# The shipped model. tools/build_airborne.py prepares its data and runs this.
_base_ = ['_base_/models/edge_max.py', '_base_/schedules/one_cycle.py', '_base_/runtime.py']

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
            dict(type='WeightedCrossEntropy', power=0.3),
            dict(type='LovaszLoss', reduction='none'),
        ],
    ),
    test_cfg=dict(
        grid=0.5,
        crop_points=49152,  # In prediction, where large crops spend less on their margins.
        margin=9,
        fields=[],
        derived=['earlier_returns', 'later_returns', *_base_.model.test_cfg.derived],
        height_bands=[0.5, 1.5],
        airborne=True,
    ),
)
# Sized for one CPU core. Small crops show the network more places in the same time.
train_cfg = dict(max_epochs=1000, seconds=4200, fixed_norms=0.2)
optim_wrapper = dict(optimizer=dict(type='MuonAdamW', lr=0.006, weight_decay=0.04))
# Low noise is in a third of the crops anyway. The others would be in a tenth or fewer.
# Level ground far from any shore looks like water, and in doubt it must stay ground.
emphasis = {'low noise': 0.2, 'other': 1.5, 'wire': 3, 'tower': 7, 'bridge': 5, 'high noise': 8}
emphasis['water'] = 0.5
train_dataloader = dict(
    batch_size=5,
    sampler=dict(type='CropSampler', num_samples=500 * 5),
    dataset=dict(
        type='AirborneDataset',
        data_root='work_dirs/airborne/data',
        pipeline=[
            dict(
                type='SampleAlteredCrop',
                crop_points=8192,
                keep_rare=True,
                crops_per_scene=10,
                jitter=0.3,
                emphasis=emphasis,
            ),
            dict(type='Pack3DDetInputs', keys=['points', 'pts_semantic_mask']),
        ],
    ),
)
val_cfg = None
test_cfg = None
randomness = dict(seed=0)
