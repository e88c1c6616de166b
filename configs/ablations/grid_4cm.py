# Paper 2, table 2. Its 0.06 m row is fee_fsp_powerline.
_base_ = '../fee_fsp_powerline.py'
_base_.train_dataloader.dataset.pipeline[0].grid = _base_.model.test_cfg.grid = 0.04
