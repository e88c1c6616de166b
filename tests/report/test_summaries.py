import numpy as np
import pytest

from cfsa_seg.report import summaries
from cfsa_seg.report.summaries import BalancedSample, Footprint


@pytest.mark.parametrize('max_cells', [2000, 500_000])
@pytest.mark.parametrize('density', [0.5, 20])
def test_area_leaves_out_the_gap_between_two_tiles(monkeypatch, max_cells, density):
    monkeypatch.setattr(summaries, '_MAX_CELLS', max_cells)
    rng, footprint = np.random.default_rng(0), Footprint()
    for corner in (4_000_000, 3_990_000):
        footprint.add(corner + rng.random((int(density * 10_000), 3)) * 100)
    assert footprint.area() == pytest.approx(20_000, rel=0.1)


def test_sample_keeps_a_rare_class_whole_and_thins_all_chunks_alike():
    sample = BalancedSample(size=5000)
    for chunk in range(10):
        sample.add(np.full((10_030, 3), chunk), np.repeat([2, 14], [10_000, 30]))
    assert sample.counts == {2: 100_000, 14: 300}
    assert np.bincount(sample.codes)[[2, 14]].tolist() == [4700, 300]
    assert np.bincount(sample.xyz[:, 0].astype(int)) == pytest.approx([500] * 10, rel=0.2)
