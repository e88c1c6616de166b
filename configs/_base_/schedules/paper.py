# Both papers' schedule. The data set's sampler makes an epoch 500 steps.
optim_wrapper = dict(type='OptimWrapper', optimizer=dict(type='Adam', lr=0.01))
# Without `end`, the decay would not go on in a run that is resumed for more epochs.
param_scheduler = [dict(type='ExponentialLR', gamma=0.95, by_epoch=True, end=10**6)]
train_cfg = dict(by_epoch=True, max_epochs=100, val_interval=10)
