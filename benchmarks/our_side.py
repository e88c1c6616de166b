"""Our side of each race, through the library as a user's program would call it."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from harness import network_case, serve
from networks import papers_network
from torch.utils.flop_counter import FlopCounterMode

import cfsa_seg
from cfsa_seg import ops
from cfsa_seg.inference.model import Model
from cfsa_seg.model import ModelSpec, save_model
from cfsa_seg.process import keep_freed_memory

VARIANTS = {'cfsa': {'hff': True}, 'fee_fsp': {'encoding': 'SAFEE', 'pooling': 'SAFSP'}}


def allocate_as_a_runner() -> Callable:
    return keep_freed_memory


def search(path: str) -> Callable:
    xyz = torch.from_numpy(np.load(path))
    return lambda: ops.knn(xyz, xyz, 16)


def crop(path: str, work: str, variant: str) -> Callable:
    points = torch.from_numpy(np.load(path))[None]
    model, labels = papers_network(13, 3, **VARIANTS[variant]), torch.randint(13, points.shape[1:2])
    return network_case(model, lambda: model(points)[0].T, labels, work)


def arithmetic(path: str, work: str, variant: str) -> Callable:
    """The floating-point operations in matrix products and attention, by the definitions."""
    run = crop(path, work, variant)

    def count() -> dict:
        with FlopCounterMode(display=False) as counter:
            run()
        return {'flop': counter.get_total_flops()}

    return count


def matrix_product(size: int) -> Callable:
    matrix = torch.rand(size, size)
    return torch.no_grad()(lambda: ops.linear(matrix, matrix))


def scan(path: str, grid: float, crop_points: int) -> Callable:
    folder = tempfile.TemporaryDirectory()
    parts = {'type': 'CFSABackbone'}, {'type': 'HFF'}, {'type': 'CFSAHead'}
    spec = ModelSpec(*parts, [*range(13)], [''] * 13, grid=grid, crop_points=crop_points, fields=[])
    save_model(Path(folder.name, 'model'), spec, spec.build().state_dict())
    return _labelling(cfsa_seg.load(Path(folder.name, 'model'), 'cpu'), path)


def shipped_scan(path: str) -> Callable:
    return _labelling(cfsa_seg.load(device='cpu'), path)


def _labelling(model: Model, path: str) -> Callable:
    sizes = []
    model.network.backbone.register_forward_pre_hook(
        lambda _, inputs: sizes.append(inputs[0].shape[1])
    )

    def label() -> dict:
        sizes.clear()
        model.predict(path)
        return {'network_points': sum(sizes), 'grid': model.spec.grid}

    return label


def labels_at(precision: str, path: str) -> Callable:
    """The shipped model on a file, and how many labels differ from those in float32."""
    model = cfsa_seg.load(device='cpu')
    exact = model.predict(path)

    def label() -> dict:
        with torch.autocast('cpu', torch.bfloat16, enabled=precision == 'bfloat16'):
            return {'changed': float((model.predict(path) != exact).mean())}

    return label


if __name__ == '__main__':
    serve(globals())
