custom_imports = dict(imports=['cfsa_seg.plugin'])
default_scope = 'mmdet3d'
runner_type = 'mmdet3d.CFSARunner'

default_hooks = dict(
    logger=dict(type='LoggerHook', interval=50),
    checkpoint=dict(type='PlainCheckpointHook', interval=1, max_keep_ckpts=2),
    visualization=dict(type='PictureHook'),
)
env_cfg = dict(
    mp_cfg=dict(mp_start_method='fork', opencv_num_threads=0), dist_cfg=dict(backend='nccl')
)
visualizer = dict(type='Det3DLocalVisualizer', vis_backends=[dict(type='LocalVisBackend')])
log_processor = dict(window_size=50)
val_cfg = dict()
test_cfg = dict()
