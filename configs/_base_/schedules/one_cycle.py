# Set train_cfg.seconds to train for a time instead.
optim_wrapper = dict(
    type='OptimWrapper',
    optimizer=dict(type='AdamW', lr=0.01, weight_decay=0.02),
    clip_grad=dict(max_norm=2),
)
train_cfg = dict(type='OneCycleLoop', max_epochs=100, val_interval=10)
