import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from cfsa_seg.fields import FieldSet
from cfsa_seg.io import Cloud, ReadOptions, write_las
from cfsa_seg.nn import CFSABackbone
from cfsa_seg.plugin import cpu_ops, pictures
from cfsa_seg.plugin.crops import SampleCrop
from cfsa_seg.plugin.datasets import CloudFolderDataset
from cfsa_seg.plugin.losses import WeightedCrossEntropy
from cfsa_seg.plugin.metric import SceneMetric
from cfsa_seg.plugin.models import MODELS
from cfsa_seg.plugin.sampler import CropSampler
from cfsa_seg.plugin.sources import Source


def test_the_loss_is_the_papers_with_an_absent_class():
    logits, labels = torch.randn(100, 3), torch.tensor([0] * 70 + [2] * 10 + [255] * 20)
    weights = 1 / (torch.tensor([7 / 8, 0, 1 / 8]) + 0.02)
    torch.testing.assert_close(
        WeightedCrossEntropy()(logits, labels),
        F.cross_entropy(logits, labels, weights, ignore_index=255),
    )


def test_a_label_for_a_set_of_classes():
    logits, members = torch.randn(1, 3), torch.tensor([*torch.eye(3).tolist(), [1, 0, 1]]).bool()
    loss = WeightedCrossEntropy()(logits, torch.tensor([3]), members)
    torch.testing.assert_close(loss, -logits.softmax(1)[0, ::2].sum().log())


@pytest.mark.parametrize('labelled', [0, 1, 2])
def test_a_crop_with_hardly_any_labels(labelled):
    from mmdet3d.structures import Det3DDataSample, PointData

    losses = [
        {'type': 'WeightedCrossEntropy'},
        {'type': 'LovaszLoss', 'reduction': 'none'},
        {'type': 'mmdet.CrossEntropyLoss'},
    ]
    head = MODELS.get('CFSAHead')(losses, num_classes=3, in_channels=(16, 16))
    sample = Det3DDataSample(
        gt_pts_seg=PointData(pts_semantic_mask=torch.where(torch.arange(50) < labelled, 1, 3))
    )
    loss = sum(
        head.loss(
            CFSABackbone(widths=[8], ratios=[4])(torch.rand(1, 50, 6)), [sample], None
        ).values()
    )
    loss.backward()
    assert loss.isfinite() and (loss > 0) == bool(labelled)


def folder(path, pipeline=(), **arguments):
    return CloudFolderDataset(
        [str(path)], {'classes': ['a', 'b'], 'codes': [2, 14]}, pipeline=list(pipeline), **arguments
    )


def write(path, codes):
    write_las(
        path, Cloud(np.random.default_rng(0).random((len(codes), 3)) * 30, {}, np.array(codes))
    )


def test_the_cache_is_used_until_the_file_or_a_setting_changes(tmp_path):
    def labels(grid=0.1, **arguments):
        crop = SampleCrop(grid, 64, cache_dir=str(tmp_path / 'cache'))
        return set(folder(tmp_path / 'a.las', [crop], **arguments)[0]['pts_semantic_mask']), len(
            list(tmp_path.rglob('*.scene'))
        )

    write(tmp_path / 'a.las', [2, 9] * 20)
    assert labels() == labels() == ({0, 2}, 1)
    assert labels(0.2) == ({0, 2}, 2)
    assert labels(merged=[(9, 1)]) == ({0, 1}, 3)
    write(tmp_path / 'a.las', [14] * 40)
    assert labels() == ({1}, 4)
    assert folder(tmp_path).files == [tmp_path / 'a.las']  # The cache is no cloud.


def test_code_0_of_las_is_a_class_if_the_config_lists_it(tmp_path):
    write(tmp_path / 'a.las', [0, 2, 14])
    for arguments, labels in [({}, [2, 0, 1]), ({'merged': [(0, 1)]}, [1, 0, 1])]:
        source = folder(tmp_path, **arguments).get_data_info(0)['source']
        assert next(source.labels()).tolist() == labels
        assert next(source.chunks(FieldSet(), with_labels=True)).labels.tolist() == labels


@pytest.mark.parametrize('augmented', [False, True])
def test_a_loaded_point_that_is_not_finite_is_not_scored(augmented):
    metric, points = SceneMetric(), [torch.tensor([[0, 0, 0], [torch.nan, 0, 0], [1, 1, 1]])]
    metric.dataset_meta = {'classes': ['a', 'b']}
    sample = {
        'pred_pts_seg': {'pts_semantic_mask': torch.tensor([0, 0, 1])},
        'eval_ann_info': {'pts_semantic_mask': np.array([0, 1, 1])},
    }
    inputs = {'points': points}
    metric.process({'inputs': [inputs, inputs] if augmented else inputs}, [sample])
    assert metric.evaluate(1)['miou'] == 1


def test_balance_draws_the_file_with_the_rare_class(tmp_path):
    write(tmp_path / 'a.las', [2] * 990)
    write(tmp_path / 'b.las', [14] * 10)
    shares = [
        np.mean(list(CropSampler(folder(tmp_path, balance=balance), 2000, 0))) for balance in (0, 1)
    ]
    assert shares == pytest.approx([0.01, 0.5], abs=0.03)


@pytest.mark.parametrize('labelled', [True, False])
def test_a_streamed_picture_thins_points_truth_and_prediction_alike(
    labelled, tmp_path, monkeypatch
):
    monkeypatch.setattr('cfsa_seg.fields.field_set.CHUNK', 10)
    monkeypatch.setattr(pictures, '_MAX_POINTS', 10)
    rows = np.arange(25)
    write_las(tmp_path / 'a.las', Cloud(np.outer(rows, [1.0, 2, 3]), {}, 1 + rows % 2))
    source = Source(tmp_path / 'a.las', ReadOptions(), {1: 0, 2: 1}, 2, labelled)
    xyz, truth, predicted = pictures._streamed(SimpleNamespace(source=source, streamed_labels=rows))
    assert xyz[:, 0].round().tolist() == predicted.tolist() == [0, 3, 6, 9, 10, 13, 16, 19, 20, 23]
    assert truth.tolist() == (predicted % 2).tolist() if labelled else truth is None


def test_the_portable_pointnet_operators():
    line = torch.tensor([0.0, 1, 2, 7, 10])[None, :, None] * torch.tensor([1.0, 0, 0])
    assert cpu_ops.furthest_point_sample(line, 3).tolist() == [[0, 4, 3]]
    assert cpu_ops.ball_query(0, 1.5, 4, line, line[:, [1, 3]]).tolist() == [
        [[0, 1, 2, 0], [3, 3, 3, 3]]
    ]
    distances, indices = cpu_ops.three_nn(line[:, 3:4], line)
    assert distances.tolist() == [[[0, 3, 5]]]
    assert cpu_ops.three_interpolate(line.mT, indices, distances)[0, 0].tolist() == [3 * 10 + 5 * 2]


def test_a_bare_install_names_the_extra():
    code = "import sys; sys.modules['mmcv'] = None; import cfsa_seg.plugin"
    result = subprocess.run([sys.executable, '-c', code], capture_output=True, text=True)
    assert 'mmcv not found' in result.stderr and '[cpu]' in result.stderr
