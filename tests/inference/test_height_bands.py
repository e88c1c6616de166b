import numpy as np
import pytest
import torch

import cfsa_seg
from cfsa_seg.inference.height_bands import HeightBands
from cfsa_seg.synthetic import corridor


def test_bands_follow_a_slope():
    x = torch.arange(200) / 10
    heights = torch.tensor([0.0, 0.3, 1.0, 9.0]).repeat_interleave(200)
    xyz = torch.stack([x.repeat(4), 0 * heights, 0.7 * x.repeat(4) + heights], 1)
    shares, bands = (
        torch.stack([heights > 0, heights == 0]).float(),
        HeightBands([5, 2], [0.5, 1.5]),
    )
    labels = bands.split(shares, bands.heights(xyz, shares)).argmax(0)
    assert torch.tensor([5, 2, 3, 4])[labels].view(4, 200).unique(dim=1).tolist() == [
        [2],
        [3],
        [4],
        [5],
    ]


@pytest.fixture(scope='module')
def corridors():
    """True and predicted codes. Of several, since one may have only a pole of 30 points."""
    clouds = [corridor(seed, (250, 70), 8, 1, 'village') for seed in range(1003, 1007)]
    model = cfsa_seg.load()
    labels = np.concatenate([cloud.labels for cloud in clouds])
    return labels, np.concatenate([model.predict(cloud.xyz) for cloud in clouds])


def test_the_shipped_model_has_a_deliverys_codes_and_is_small(corridors):
    assert set(cfsa_seg.load().codes) == {1, 2, 3, 4, 5, 6, 7, 9, 14, 15, 17, 18}
    assert set(corridors[1]) >= {1, 2, 3, 4, 5, 6, 14, 15}
    assert cfsa_seg.AIRBORNE_MODEL.stat().st_size < 10e6


@pytest.mark.parametrize('code', [2, 5, 6, 14, 15])
def test_the_shipped_model_labels_corridors(corridors, code):
    truth, found = (codes == code for codes in corridors)
    assert np.sum(truth & found) / np.sum(truth | found) > 0.75


def test_the_shipped_model_runs_in_bfloat16():
    xyz, model = corridor(1003, (60, 40), 4, 1, 'village').xyz, cfsa_seg.load(device='cpu')
    with torch.autocast('cpu', torch.bfloat16):
        rounded = model.predict(xyz)
    assert (rounded == model.predict(xyz)).mean() > 0.98
