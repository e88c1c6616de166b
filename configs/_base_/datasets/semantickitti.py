_base_ = './loaders.py'
data_root = 'data/semantickitti'

scene = dict(grid=0.06, crop_points=45056, fields=['intensity'])
load = [
    dict(type='LoadPointsFromFile', coord_type='LIDAR', load_dim=4, use_dim=4),
    dict(
        type='LoadLabels', seg_3d_dtype='np.int32', seg_offset=2**16, dataset_type='semantickitti'
    ),
]
# Each class's raw ids, the submitted one first. The names are those that mmdet3d's data set class
# demands: 'bus' is other-vehicle.
raw_ids = [
    ('car', [10, 252]), ('bicycle', [11]), ('motorcycle', [15]), ('truck', [18, 258]),
    ('bus', [20, 13, 16, 256, 257, 259]), ('person', [30, 254]), ('bicyclist', [31, 253]),
    ('motorcyclist', [32, 255]), ('road', [40, 60]), ('parking', [44]), ('sidewalk', [48]),
    ('other-ground', [49]), ('building', [50]), ('fence', [51]), ('vegetation', [70]),
    ('trunck', [71]), ('terrian', [72]), ('pole', [80]), ('traffic-sign', [81]),
]  # fmt: skip
dataset = dict(
    type='SemanticKittiDataset',
    data_root=data_root,
    metainfo=dict(
        classes=[name for name, _ in raw_ids],
        codes=[ids[0] for _, ids in raw_ids],
        seg_label_mapping={
            **dict.fromkeys((0, 1, 52, 99), 19),
            **{raw: index for index, (_, ids) in enumerate(raw_ids) for raw in ids},
        },
        max_label=259,
    ),
)
train_dataloader = dict(
    batch_size=3,
    sampler=dict(num_samples=500 * 3),
    dataset=dict(
        **dataset,
        ann_file='semantickitti_infos_train.pkl',
        pipeline=[dict(type='SampleCrop', load=load, **scene), _base_.pack_crop],
    ),
)
val_dataloader = dict(
    dataset=dict(
        **dataset, ann_file='semantickitti_infos_val.pkl', pipeline=[*load, _base_.pack_scene]
    )
)
test_dataloader = val_dataloader
val_evaluator = dict(submission='semantickitti')
test_evaluator = val_evaluator
tta_pipeline = [*load, _base_.flips]
auto_scale_lr = dict(enable=False, base_batch_size=3)
