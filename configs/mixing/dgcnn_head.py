# This head takes every level's features at every point, so it needs a small batch.
_base_ = '../cfsa_s3dis.py'
model = dict(
    decode_head=dict(
        _delete_=True,
        type='DGCNNHead',
        fp_channels=(32 + 32 + 128 + 256 + 512 + 1152, 128),
        channels=64,
        num_classes=13,
        ignore_index=13,
        loss_decode=dict(type='WeightedCrossEntropy'),
    )
)
train_dataloader = dict(batch_size=2)
