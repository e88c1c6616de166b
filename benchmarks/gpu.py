"""Time RandLA-Net and CFSA with HFF on one device, search included. See docs/gpu.md."""

import argparse
import os
import statistics
import time
from collections.abc import Callable

import torch
from harness import network_case
from networks import papers_network
from torch import Tensor

from cfsa_seg.nn.pyramid import build_pyramid
from cfsa_seg.ops.adjacency import spconv_runs_on
from cfsa_seg.ops.dispatch import uses_triton

CLASSES = 13
BASELINE, DEFAULT, TRITON = 'RandLA-Net', 'CFSA by default', 'CFSA on Triton'


def crops(batch: int, count: int) -> Tensor:
    """(B, N, 6) coloured points on the faces of a room and of the boxes that stand in it."""
    sizes = torch.cat([torch.tensor([[6.0, 5, 3]]), 0.3 + torch.rand(12, 3)])
    corners = torch.rand(13, 3) * (sizes[0] - sizes) * torch.tensor([1, 1, 0])
    areas = sizes.prod(1, keepdim=True) / sizes
    faces = areas.flatten().multinomial(batch * count, replacement=True)
    boxes, axes = faces // 3, faces[:, None] % 3
    within = torch.rand(len(faces), 3)
    within.scatter_(1, axes, within.gather(1, axes).round())
    xyz = corners[boxes] + within * sizes[boxes] + 0.003 * torch.randn_like(within)
    return torch.cat([xyz, torch.rand_like(xyz)], 1).view(batch, count, 6)


def prepare(name: str, work: str, points: Tensor) -> Callable[[], object]:
    if name == BASELINE:
        network = papers_network(CLASSES, 3, pooling='AttentivePooling')
    else:
        network = papers_network(CLASSES, 3, hff=True)
    network.to(points.device)
    if work == 'search alone':
        xyz, encoder = points[..., :3].contiguous(), network.backbone
        return lambda: build_pyramid(
            xyz, encoder.ratios, encoder.num_neighbours, encoder.sampling, True
        )
    labels = torch.randint(CLASSES, points.shape[:2], device=points.device).flatten()
    return network_case(network, lambda: network(points).mT.flatten(0, 1), labels, work)


def median_seconds(names: list[str], work: str, points: Tensor, rounds: int) -> list[float]:
    def clock() -> float:
        if points.is_cuda:
            torch.cuda.synchronize(points.device)
        return time.perf_counter()

    cases = {name: prepare(name, work, points) for name in names}
    seconds: dict[str, list[float]] = {name: [] for name in names}
    for _ in range(2 + rounds):  # The first two compile kernels and fill the allocator's cache.
        for name, case in cases.items():
            os.environ['CFSA_SEG_TRITON'] = str(int(name == TRITON))
            start = clock()
            case()
            seconds[name].append(clock() - start)
    return [statistics.median(runs[2:]) for runs in seconds.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--device', type=torch.device, default='cuda')
    parser.add_argument('--points', type=int, default=40_960)
    parser.add_argument('--batches', type=int, nargs='+', default=[1, 6])
    parser.add_argument('--rounds', type=int, default=11)
    options = parser.parse_args()
    on_gpu = options.device.type == 'cuda'
    if on_gpu and not torch.cuda.is_available():
        parser.error('PyTorch finds no GPU; to try the script, add --device cpu --points 1024')
    if min(options.points, options.rounds, *options.batches) < 1:
        parser.error('--points, --batches and --rounds must be at least 1')

    names = [BASELINE, DEFAULT]
    os.environ['CFSA_SEG_TRITON'] = '1'
    if on_gpu and uses_triton(torch.empty(0, device=options.device)):
        names.append(TRITON)
    else:
        print('The Triton path is left out: docs/gpu.md says what it needs.')
    if not spconv_runs_on(options.device.type):
        print('spconv is not built for this device, so the default search runs without it.')
    hardware = torch.cuda.get_device_name(options.device) if on_gpu else options.device
    print(
        f'{hardware}, torch {torch.__version__}, float32, {options.points:,} points, '
        f'medians of {options.rounds} interleaved rounds\n'
    )
    print('| Work | Batch |', ' | '.join(names), '|\n' + '| --- ' * (len(names) + 2) + '|')
    torch.manual_seed(0)
    for batch in options.batches:
        points = crops(batch, options.points).to(options.device)
        for work in ('inference', 'training step', 'search alone'):
            medians = median_seconds(names, work, points, options.rounds)
            cells = (f'{1000 * median:.1f} ms ({medians[0] / median:.1f}x)' for median in medians)
            print(f'| {work} | {batch} |', ' | '.join(cells), '|', flush=True)


if __name__ == '__main__':
    main()
