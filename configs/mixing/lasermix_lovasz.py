# Stock mixing, augmentation, loss and logging. Scans are mixed whole, before the crop is taken.
_base_ = '../cfsa_semantickitti.py'
laser_mix = dict(
    type='LaserMix', num_areas=[3, 4, 5, 6], pitch_angles=[-25, 3], pre_transform=_base_.load
)
polar_mix = dict(type='PolarMix', instance_classes=list(range(8)), pre_transform=_base_.load)
train_pipeline = [
    *_base_.load,
    dict(type='RandomChoice', transforms=[[laser_mix], [polar_mix]]),
    dict(type='SampleCrop', **_base_.scene),
    *_base_.turn_and_scale,
    dict(type='RandomJitterPoints', jitter_std=0.005),
    _base_.pack_crop,
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
model = dict(
    decode_head=dict(
        loss_decode=[dict(type='WeightedCrossEntropy'), dict(type='LovaszLoss', reduction='none')]
    )
)
visualizer = dict(vis_backends=[dict(type='LocalVisBackend'), dict(type='TensorboardVisBackend')])
