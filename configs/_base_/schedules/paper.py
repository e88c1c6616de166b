# Both papers' schedule. The data set's sampler makes an epoch 500 steps.
optim_wrapper = dict(type='OptimWrapper', optimizer=dict(type='Adam', lr=0.01))
param_scheduler = [dict(type='ExponentialLR', gamma=0.95, by_epoch=True)]
train_cfg = dict(by_epoch=True, max_epochs=100, val_interval=10)
