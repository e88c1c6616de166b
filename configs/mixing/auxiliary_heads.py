# The three stock heads beside ours, without HFF.
_base_ = '../ablations/table4_cfsa_only.py'
common = dict(
    channels=32,
    num_classes=13,
    ignore_index=13,
    loss_decode=dict(type='WeightedCrossEntropy', loss_weight=0.2),
)
coarse_steps = ((1024 + 512, 128), (128 + 256, 128), (128 + 128, 64), (64 + 32, 32))
model = dict(
    auxiliary_head=[
        dict(type='PointNet2Head', fp_channels=(*coarse_steps, (32, 32)), **common),
        dict(type='PAConvHead', fp_channels=(*coarse_steps, (32 + 32, 32)), **common),
        dict(type='DGCNNHead', fp_channels=(32 + 32 + 128 + 256 + 512 + 1024, 32), **common),
    ]
)
train_dataloader = dict(batch_size=2)
