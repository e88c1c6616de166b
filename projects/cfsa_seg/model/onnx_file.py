"""A network as ONNX: one cloud of any size and its indices in, logits out. See docs/export.md."""

import json
import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import onnxruntime
import torch
from onnxscript import opset18 as onnx_op
from torch import Tensor, nn

from ..errors import UnnamedFault
from ..nn import Network
from .file import KEY
from .spec import ModelSpec

ONNX_VERSION = 1  # Of the inputs, outputs and description.
_OPSET = 18
_RAW_INPUTS = ('voxels', 'details')
_TRIAL_POINTS = (1, 3001)
_TOLERANCE = 1e-3  # Of the largest logit. Rounding gives under a hundredth of this.


class _Graph(nn.Module):
    """The network with named inputs and outputs, and a `PointHead`'s step for raw points."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        self.labels_points = getattr(network.decode_head, 'labels_points', False)
        self.output_names = ['logits', 'point_logits'] if self.labels_points else ['logits']

    def forward(self, inputs: dict[str, Tensor]) -> list[Tensor]:
        indices = {k: rows for k, rows in inputs.items() if k not in ('points', *_RAW_INPUTS)}
        if not self.labels_points:
            return [self.network(inputs['points'], indices)]
        head = self.network.decode_head
        embeddings = head.embed(self.network.extract_feat(inputs['points'], indices))[0]
        of_points = embeddings.index_select(0, inputs['voxels'])
        return [head.classify(embeddings).T[None], head.classify(of_points, inputs['details'])]

    def example(self, count: int, grid: float) -> dict[str, Tensor]:
        """Points on a lattice, as those of a LAS file are, since ties are where runtimes differ."""
        random, channels = torch.Generator().manual_seed(0), self.network.backbone.in_channels
        points = torch.rand(1, count, channels, generator=random)
        points[..., :3] = (points[..., :3] * 2 * count ** (1 / 3)).floor() * grid
        inputs = {'points': points, **self.network.backbone.find_indices(points)}
        if self.labels_points:
            inputs['voxels'] = torch.randint(count, (count + 1,), generator=random)
            inputs['details'] = torch.rand(count + 1, channels, generator=random) - 0.5
        return inputs


@torch.no_grad()
def save_onnx(path: Path, spec: ModelSpec, network: Network) -> None:
    """Write the file, then prove it in onnxruntime at other sizes than it was traced with."""
    if not hasattr(network.backbone, 'find_indices'):
        raise UnnamedFault('its backbone has no `find_indices`, so the search cannot be left out')
    graph = _Graph(network).eval()
    try:
        with _quietly():
            program = _convert(graph, graph.example(1, spec.grid))
    except Exception as error:  # The tracer has many kinds, which users' own parts can all raise.
        cause = ' '.join(str(error.__cause__ or error).split())[:300]
        raise UnnamedFault(f'a part cannot be traced for any number of points: {cause}') from None
    program.model.metadata_props[KEY] = json.dumps({'format': ONNX_VERSION, **asdict(spec)})
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, which would publish the user's paths.
    program.save(path, external_data=False)

    session = onnxruntime.InferenceSession(path.read_bytes(), providers=['CPUExecutionProvider'])
    for count in _TRIAL_POINTS:
        inputs = graph.example(count, spec.grid)
        outputs = session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
        for theirs, ours in zip(outputs, graph(inputs)):
            gap = (torch.from_numpy(theirs) - ours).abs().max()
            if not gap <= _TOLERANCE * ours.abs().max():
                raise UnnamedFault(f'as ONNX, its logits are off by {gap:.2g} at {count} points')


def _convert(graph: _Graph, example: dict[str, Tensor]) -> Any:
    """Trace with made-up rows. Tracers fix a size of 1, so each level has several."""
    axes = {name: int(name == 'points') for name in example}
    sizes = {name: _size_name(name) for name in example}
    counts = {size: 2 + number for number, size in enumerate(dict.fromkeys(sizes.values()))}
    inputs = {
        name: tensor.index_select(axes[name], torch.zeros(counts[sizes[name]], dtype=torch.int64))
        for name, tensor in example.items()
    }
    free = {name: {axis: torch.export.Dim.DYNAMIC} for name, axis in axes.items()}
    aten = torch.ops.aten
    program: Any = torch.onnx.export(
        torch.export.export(graph, (inputs,), dynamic_shapes=(free,)),
        input_names=list(inputs),
        output_names=graph.output_names,
        opset_version=_OPSET,
        custom_translation_table={aten.atan2.default: _atan2, aten.hypot.default: _hypot},
        verbose=False,
    )
    values = program.model.graph.inputs
    program.rename_axes({value.shape[axes[value.name]]: sizes[value.name] for value in values})
    return program


def _size_name(input_name: str) -> str:
    kind, _, level = input_name.partition('_')
    if kind in _RAW_INPUTS:
        return 'raw_points'
    return f'points_{int(level or 0) + (kind == "kept")}'


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter remarks on its own workings, none of which a user can act on."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter('ignore', FutureWarning)
            yield
    finally:
        logging.disable(before)


def _atan2(y: Any, x: Any) -> Any:
    """The exporter's own gives -π for y = 0 and x < 0, where PyTorch gives π."""
    zero: Any
    pi: Any
    zero, pi = (onnx_op.Constant(value_float=value) for value in (0.0, math.pi))
    slope = onnx_op.Where(onnx_op.Equal(y, zero), zero, onnx_op.Div(y, x))
    half_turn = onnx_op.Where(onnx_op.Less(y, zero), onnx_op.Neg(pi), pi)
    return onnx_op.Add(onnx_op.Atan(slope), onnx_op.Where(onnx_op.Less(x, zero), half_turn, zero))


def _hypot(x: Any, y: Any) -> Any:
    return onnx_op.Sqrt(onnx_op.Add(onnx_op.Mul(x, x), onnx_op.Mul(y, y)))
