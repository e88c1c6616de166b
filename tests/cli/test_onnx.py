"""`cfsa-seg export` to ONNX, judged by onnxruntime."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import cfsa_seg
from cfsa_seg.cli import main
from cfsa_seg.io import write_las
from cfsa_seg.model import ModelSpec, save_model
from cfsa_seg.nn import CFSAHead, registry
from cfsa_seg.synthetic import corridor

onnxruntime = pytest.importorskip('onnxruntime')

PAPERS = {
    'cfsa_hff': ({}, {'type': 'HFF', 'levels': [0, 1]}),
    'fee_fsp': ({'encoding': {'type': 'SAFEE'}, 'pooling': {'type': 'SAFSP'}}, None),
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def small_model(parts, neck=None, head='CFSAHead'):
    torch.manual_seed(0)
    backbone = {'type': 'CFSABackbone', 'widths': [8], 'ratios': [4], **parts}
    spec = ModelSpec(backbone, neck, {'type': head}, [1, 2], ['a', 'b'], 0.1, 1024, ['intensity'])
    network = spec.build()
    for norm in network.modules():  # With their initial statistics, the logits would hardly vary.
        if isinstance(norm, nn.BatchNorm1d):
            norm.momentum = 1.0
    network(torch.rand(2, 300, 4))
    save_model(Path('model.safetensors'), spec, network.state_dict())
    return network.eval()


def run(session, network, points, **others):
    inputs = {'points': points, **network.backbone.find_indices(points), **others}
    return session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})


@torch.no_grad()
@pytest.mark.parametrize('name', PAPERS)
def test_the_papers_networks_at_any_point_count(name, capfd):
    network = small_model(*PAPERS[name])
    assert main(['export', 'model.safetensors', '-o', 'Model.ONNX']) == 0
    assert capfd.readouterr() == ('Wrote Model.ONNX\n', '')
    session = onnxruntime.InferenceSession('Model.ONNX')
    for count in (1, 2, 15, 700):
        points = torch.randint(10, (1, count, 4)) / 10  # Many offsets lie along an axis.
        (logits,) = run(session, network, points)
        np.testing.assert_allclose(logits, network(points), atol=1e-3, rtol=1e-3)


@torch.no_grad()
def test_the_shipped_model_on_a_crop_that_predict_made():
    page = (Path(__file__).parents[2] / 'docs' / 'export.md').read_text()
    assert main(['export', '-o', 'airborne.onnx']) == 0
    exec(re.findall(r'```python\n(.*?)```', page, re.DOTALL)[0], {})

    model, crops = cfsa_seg.load(device='cpu'), []
    network, head = model.network, model.network.decode_head
    network.backbone.register_forward_pre_hook(lambda _, inputs: crops.append(inputs[0].clone()))
    write_las(Path('survey.las'), corridor(0, (60, 40), 4, 1, 'village'))
    model.predict('survey.las')
    points, voxels = crops[0], torch.tensor([5, 5, 0])
    details = torch.rand(3, points.shape[2])

    session = onnxruntime.InferenceSession('airborne.onnx')
    logits, point_logits = run(session, network, points, voxels=voxels, details=details)
    np.testing.assert_allclose(logits, network(points), atol=1e-3)
    embeddings = head.embed(network.extract_feat(points))[0, voxels]
    np.testing.assert_allclose(point_logits, head.classify(embeddings, details), atol=1e-3)
    description = json.loads(session.get_modelmeta().custom_metadata_map['cfsa_seg'])
    assert (description['format'], description['codes']) == (1, model.spec.codes)
    assert (
        Path(cfsa_seg.__file__).parent.as_posix().encode() not in Path('airborne.onnx').read_bytes()
    )


class FixedSize(CFSAHead):
    def forward(self, levels):
        return super().forward(levels) / len(levels.features[0])


class AnotherWhenTraced(CFSAHead):
    def forward(self, levels):
        return super().forward(levels) + torch.compiler.is_exporting()


@pytest.mark.parametrize(
    ('head', 'cause'), [(FixedSize, 'any number of points'), (AnotherWhenTraced, 'off by 1 ')]
)
def test_a_file_that_would_be_wrong_is_not_written(head, cause, monkeypatch, capsys):
    monkeypatch.setitem(registry.PARTS, head.__name__, head)
    small_model({'block': {'type': 'EdgeMaxBlock', 'steps': 0}}, head=head.__name__)
    assert main(['export', 'model.safetensors', '-o', 'model.onnx']) == 1
    assert re.search(f'error: model.safetensors: .*{cause}', capsys.readouterr().err)
    assert not Path('model.onnx').exists()


@pytest.mark.parametrize(
    ('arguments', 'cause'),
    [
        ('-o model.safetensors', 'name the checkpoint'),
        ('missing.pth -o model.onnx', 'missing.pth: no such checkpoint'),
        ('missing.safetensors -o model.onnx', 'missing.safetensors: no such model file'),
    ],
)
def test_a_missing_source_is_named(arguments, cause, capsys):
    assert main(['export', *arguments.split()]) == 1
    assert cause in capsys.readouterr().err
