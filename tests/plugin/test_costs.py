"""`tools/measure.py`."""

import re
from pathlib import Path

import pytest
import torch
from mmengine.analysis import FlopAnalyzer

from cfsa_seg import InputError
from cfsa_seg.nn import Network
from cfsa_seg.plugin.costs import measure

CONFIGS = Path(__file__).parents[2] / 'configs'


def table(capsys, config, *options):
    assert measure([str(CONFIGS / config), '--points=1100', '--rounds=1', *options]) == 0
    text = capsys.readouterr().out
    assert re.search(r'search included: [\d,.]+ ms', text)
    rows = re.findall(r'^(\w+) +([\d,]+) +([\d.]+)$', text, re.MULTILINE)
    return {name: (int(size.replace(',', '')), float(gflops)) for name, size, gflops in rows}


@torch.no_grad()
def test_it_agrees_with_mmengines_counter(capsys):
    parameters, gflops = table(capsys, 'cfsa_s3dis.py')['total']
    parts = {'type': 'CFSABackbone'}, {'type': 'HFF'}, {'type': 'CFSAHead'}
    network = Network(*parts, num_fields=3, num_classes=13).eval()
    assert parameters == sum(weight.numel() for weight in network.parameters())
    counter = FlopAnalyzer(network, torch.rand(1, 1100, 6)).unsupported_ops_warnings(False)
    multiply_adds = counter.uncalled_modules_warnings(False).total()
    assert 2 * multiply_adds / 1e9 == pytest.approx(gflops, abs=0.001)


@pytest.mark.parametrize('config', ['airborne.py', 'mixing/pointnet2_backbone.py'])
def test_flops_grow_with_the_batch(capsys, config):
    one, two = (table(capsys, config, f'--batch={batch}')['total'] for batch in (1, 2))
    assert one[0] == two[0] and 0 < 2 * one[1] == pytest.approx(two[1], abs=0.002)


def test_a_config_without_a_model_is_named():
    with pytest.raises(InputError, match=r'runtime\.py: has no model'):
        measure([str(CONFIGS / '_base_' / 'runtime.py')])
