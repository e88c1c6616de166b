"""With converted norms, two ranks compute what one process does on both of their batches.

The ranks are this file, run as a script. They talk through gloo, so they can share one GPU.
"""

import os
import subprocess
import sys
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.testing import assert_close

from cfsa_seg import ops
from cfsa_seg.nn.lce import LCE, dense
from cfsa_seg.nn.mlp import MLP
from cfsa_seg.nn.pyramid import Neighbourhood
from cfsa_seg.nn.safee import SAFEE

# How many points each rank has. With one point, a rank has no variance of its own.
SHARES = [(7, 12), (1, 9)]


class Layers(nn.Module):
    """Each MLP's input has a gradient, which must pass through the shared statistics."""

    def __init__(self):
        super().__init__()
        self.encoding, self.enhanced = LCE(4, stages=1), SAFEE(4, stages=1)
        self.mlps = nn.Sequential(MLP(4, 5), MLP(5, 3, act=False))

    def forward(self, xyz, neighbours):
        level = Neighbourhood(xyz, neighbours)
        with ops.plain_pytorch():  # Its kernels know nothing of ranks, and are slow to compile.
            (enhanced,) = self.enhanced(level)
        (geometry,) = self.encoding(level)
        return self.mlps((dense(geometry) + enhanced).sum(1))


def step(shares, ranks, device, convert):
    """The outputs, gradients and buffers after a step on the points of the given ranks."""
    torch.manual_seed(0)
    model = convert(Layers().double()).to(device)
    clouds = [torch.randn(count, 3).double() + 5 * rank for rank, count in enumerate(shares)]
    lists = [torch.randint(count, (count, 1)) for count in shares]
    if len(ranks) == 2:
        lists[1] += shares[0]
    xyz, neighbours = (torch.cat([part[r] for r in ranks]).to(device) for part in (clouds, lists))
    out = model(xyz, neighbours)
    out.sin().sum().backward()
    return out.detach(), [p.grad for p in model.parameters()], list(model.buffers())


@pytest.mark.skipif(sys.platform != 'linux', reason="names Linux's loopback interface")
def test_two_ranks_equal_one_process(device, tmp_path):
    environment = {**os.environ, 'GLOO_SOCKET_IFNAME': 'lo'}
    processes = [
        subprocess.Popen([sys.executable, __file__, rank, device.type, tmp_path], env=environment)
        for rank in '01'
    ]
    assert [process.wait() for process in processes] == [0, 0]
    ranks = [torch.load(tmp_path / f'{rank}.pt', 'cpu') for rank in '01']
    for shares, first, second in zip(SHARES, *ranks, strict=True):
        with ops.plain_pytorch():
            out, grads, buffers = step(shares, [0, 1], 'cpu', lambda model: model)
        assert_close(torch.cat([first[0], second[0]]), out)
        assert_close([a + b for a, b in zip(first[1], second[1])], grads)
        assert_close(first[2], buffers)
        assert_close(second[2], buffers)


if __name__ == '__main__':
    rank, device, folder = int(sys.argv[1]), *sys.argv[2:]
    dist.init_process_group(
        'gloo', f'file://{folder}/store', timedelta(seconds=120), world_size=2, rank=rank
    )
    convert = nn.SyncBatchNorm.convert_sync_batchnorm
    torch.save([step(shares, [rank], device, convert) for shares in SHARES], f'{folder}/{rank}.pt')
    dist.destroy_process_group()
