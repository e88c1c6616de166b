# Neither paper uses ScanNet; the settings are those of S3DIS.
_base_ = './loaders.py'
data_root = 'data/scannet'

scene = dict(grid=0.04, crop_points=40960, fields=['red', 'green', 'blue'])
load = [
    dict(type='LoadPointsFromFile', coord_type='DEPTH', load_dim=6, use_dim=6, use_color=True),
    dict(type='LoadLabels'),
]
# Spelt as mmdet3d's data set class demands.
class_names = [
    'wall', 'floor', 'cabinet', 'bed', 'chair', 'sofa', 'table', 'door', 'window', 'bookshelf',
    'picture', 'counter', 'desk', 'curtain', 'refrigerator', 'showercurtrain', 'toilet', 'sink',
    'bathtub', 'otherfurniture',
]  # fmt: skip
dataset = dict(
    type='ScanNetSegDataset',
    data_root=data_root,
    metainfo=dict(classes=class_names),
    data_prefix=dict(pts='points', pts_semantic_mask='semantic_mask'),
)
crop = dict(type='SampleCrop', load=load, coord_type='DEPTH', **scene)
train_dataloader = dict(
    batch_size=6,
    sampler=dict(num_samples=500 * 6),
    dataset=dict(
        **dataset,
        ann_file='scannet_infos_train.pkl',
        scene_idxs='seg_info/train_resampled_scene_idxs.npy',
        pipeline=[crop, *_base_.turn_and_scale, _base_.pack_crop],
    ),
)
val_dataloader = dict(
    dataset=dict(**dataset, ann_file='scannet_infos_val.pkl', pipeline=[*load, _base_.pack_scene])
)
test_dataloader = val_dataloader
test_evaluator = dict(submission='scannet')
tta_pipeline = [*load, _base_.flips]
auto_scale_lr = dict(enable=False, base_batch_size=6)
