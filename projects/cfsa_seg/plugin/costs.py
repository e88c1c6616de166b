"""Print a config's parameters, FLOPs and latency. It needs neither data nor a checkpoint."""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from mmdet3d.registry import MODELS
from mmengine.config import Config, DictAction
from mmengine.registry import init_default_scope
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from ..cli.options import positive
from ..errors import InputError
from ..ranks import pick_device
from ..synthetic import room

_PARTS = ('backbone', 'neck', 'decode_head')  # Auxiliary heads serve training alone.
_WARM_UPS = 2  # They compile kernels and fill the allocator's cache.
_SMALLEST_ROOM = 40_000  # Points. A smaller cloud is a part of such a room.


@torch.no_grad()
def measure(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    if not args.config.is_file():
        raise InputError(f'{args.config}: no such config')
    config = Config.fromfile(args.config)
    config.merge_from_dict(args.cfg_options)
    if not {'backbone', 'decode_head'} <= config.get('model', {}).keys():
        raise InputError(f'{args.config}: has no model with a backbone and a decode_head')
    if 'voxel_encoder' in config.model or config.model.get('data_preprocessor', {}).get('voxel'):
        raise InputError(f'{args.config}: its model takes voxels, and only points are generated')
    settings = config.model.get('test_cfg') or {}
    count = args.points or settings.get('crop_points') or settings.get('num_points')
    if not count:
        raise InputError(f'{args.config}: states no crop size, so give --points')

    init_default_scope(config.get('default_scope', 'mmdet3d'))
    device = pick_device(args.device)
    model = MODELS.build(config.model).to(device).eval()
    channels = config.model.backbone.get('in_channels') or model.backbone.in_channels
    points = _rooms(args.batch, count, channels).to(device)
    parts = {name: getattr(model, name) for name in _PARTS if getattr(model, name, None)}

    rows = list(_costs(parts, points))
    rows.append(('total', sum(row[1] for row in rows), sum(row[2] for row in rows)))
    print(f'{args.config}: inference on {args.batch} x {count:,} points of {channels} channels\n')
    print(f'{"":<12} {"parameters":>12} {"GFLOPs":>10}')
    for name, parameters, flops in rows:
        print(f'{name:<12} {parameters:>12,} {flops / 1e9:>10.3f}')
    print('\nFLOPs are those of the matrix products, at two for each multiply-add.')

    network = nn.Sequential(*parts.values())
    times = _milliseconds(lambda: network(points), device, args.rounds)
    hardware = f'the CPU (threads: {torch.get_num_threads()})'
    if device.type == 'cuda':
        hardware = torch.cuda.get_device_name(device)
    print(
        f'Latency on {hardware}, search included: {statistics.median(times):,.1f} ms '
        f'(the median of {len(times)}, from {min(times):,.1f} to {max(times):,.1f})'
    )
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('config', type=Path, help='the config file')
    parser.add_argument('--points', type=positive(int), help="default: the config's crop size")
    parser.add_argument('--batch', type=positive(int), default=1, help='default: 1')
    parser.add_argument('--rounds', type=positive(int), default=11, help='to time (default: 11)')
    parser.add_argument('--device', help='cpu, cuda, cuda:1 ... (default: a GPU if there is one)')
    parser.add_argument(
        '--cfg-options', nargs='+', action=DictAction, default={}, help='overrides, as key=value'
    )
    return parser


def _rooms(batch: int, count: int, channels: int) -> Tensor:
    """Surfaces, since the search would take another time in a filled volume."""
    points = torch.rand(batch, count, channels)
    for seed, sample in enumerate(points):
        xyz = torch.from_numpy(room(seed, max(count, _SMALLEST_ROOM)).xyz)
        sample[:, :3] = xyz[torch.randperm(len(xyz))[:count]]
    return points


def _costs(parts: dict[str, nn.Module], inputs: Any) -> Iterator[tuple[str, int, int]]:
    """Each part's name, parameters and FLOPs."""
    for name, part in parts.items():
        with FlopCounterMode(display=False) as counter:
            inputs = part(inputs)
        yield name, sum(weight.numel() for weight in part.parameters()), counter.get_total_flops()


def _milliseconds(run: Callable[[], object], device: torch.device, rounds: int) -> list[float]:
    def clock() -> float:
        if device.type == 'cuda':
            torch.cuda.synchronize(device)
        return 1000 * time.perf_counter()

    times = []
    for _ in range(_WARM_UPS + rounds):
        start = clock()
        run()
        times.append(clock() - start)
    return times[_WARM_UPS:]
