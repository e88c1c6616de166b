train_dataloader = dict(num_workers=1, persistent_workers=False, sampler=dict(type='CropSampler'))
val_dataloader = dict(
    batch_size=1,
    num_workers=0,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(test_mode=True),
)
test_dataloader = val_dataloader
val_evaluator = dict(type='SceneMetric')
test_evaluator = val_evaluator
pack_crop = dict(type='Pack3DDetInputs', keys=['points', 'pts_semantic_mask'])
pack_scene = dict(type='Pack3DDetInputs', keys=['points'])
# Each scene is tested in its four mirror images.
flips = dict(
    type='TestTimeAug',
    transforms=[
        [
            dict(
                type='RandomFlip3D',
                sync_2d=False,
                flip_ratio_bev_horizontal=across,
                flip_ratio_bev_vertical=along,
            )
            for across in (0.0, 1.0)
            for along in (0.0, 1.0)
        ],
        [pack_scene],
    ],
)
tta_model = dict(type='Seg3DTTAModel')
turn_and_scale = [
    dict(type='RandomFlip3D', sync_2d=False, flip_ratio_bev_horizontal=0.5),
    dict(type='GlobalRotScaleTrans', rot_range=[-3.1416, 3.1416], scale_ratio_range=[0.9, 1.1]),
]
