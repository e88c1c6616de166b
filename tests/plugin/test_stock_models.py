"""What docs/parts.md says of mmdet3d's own models with mmcv-lite."""

from importlib.resources import files

import pytest
import torch
from mmengine import Config, DefaultScope

from cfsa_seg import InputError
from cfsa_seg.nn import HFF
from cfsa_seg.plugin.models import MODELS
from cfsa_seg.plugin.stack import has_compiled_operators


def loss_of(name, channels):
    from mmdet3d.structures import Det3DDataSample, PointData

    config = Config.fromfile(files('mmdet3d') / '.mim' / 'configs' / f'{name}.py').model
    with DefaultScope.overwrite_default_scope('mmdet3d'):
        model = MODELS.build(config)
    torch.manual_seed(0)
    sample = Det3DDataSample(gt_pts_seg=PointData(pts_semantic_mask=torch.randint(5, (1100,))))
    batch = {'inputs': {'points': [torch.rand(1100, channels)]}, 'data_samples': [sample]}
    return model.parse_losses(model(**model.data_preprocessor(batch, True), mode='loss'))[0]


@pytest.mark.parametrize('name', ['ssg_2xb16-cosine-50e', 'msg_2xb16-cosine-80e'])
def test_pointnet2_trains(name):
    loss = loss_of(f'pointnet2/pointnet2_{name}_s3dis-seg', 9)
    loss.backward()
    assert loss.isfinite()


@pytest.mark.skipif(has_compiled_operators(), reason='only mmcv-lite lacks them')
@pytest.mark.parametrize(
    'name',
    [
        'cylinder3d/cylinder3d_4xb4-3x_semantickitti',
        'pointpillars/pointpillars_hv_secfpn_8xb6-160e_kitti-3d-car',
    ],
)
def test_a_compiled_operator_is_named(name):
    with pytest.raises(NotImplementedError, match=r'voxel.* needs the compiled mmcv'):
        loss_of(name, 4)


@pytest.mark.parametrize(
    ('outputs', 'given'),
    [
        ({'gf_points': [], 'fa_points': None}, 'gf_points, fa_points'),  # As DGCNN's backbone.
        ({'sa_xyz': []}, 'sa_xyz'),
        (torch.zeros(4, 96), 'a Tensor'),  # As MinkUNet's.
        ((torch.zeros(1, 8, 4, 4),), 'a tuple'),  # As SECOND's.
    ],
)
def test_hff_names_the_keys_that_a_backbone_lacks(outputs, given):
    with pytest.raises(InputError, match=f'HFF.* sa_xyz and sa_features.* gives {given}$'):
        HFF()(outputs)
