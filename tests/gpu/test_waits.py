"""How often the host waits for the GPU on the default path, while a crop's pyramid is built."""

import warnings

import pytest
import torch
from torch._subclasses import FakeTensor, FakeTensorMode
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from cfsa_seg.nn import GridSampling, RandomSampling
from cfsa_seg.nn.pyramid import build_pyramid
from cfsa_seg.ops import adjacency, batch_search, plain_pytorch

# One to check the coordinates, and two for each search among more than 4,096 points: the first two
# levels in themselves and, with random sampling, the first in the second.
WAITS = [(RandomSampling(), 7), (GridSampling(), 5)]


def pyramid_of(xyz, sampling):
    return build_pyramid(xyz, (4, 4, 4, 4, 2), 16, sampling, repeatable=False)


class Reads(TorchFunctionMode):
    """Lists the values that the host reads. Given such a list, it answers from that."""

    def __init__(self, answers=None):
        super().__init__()
        self.answers, self.values = answers, []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function not in (torch.Tensor.item, torch.Tensor.tolist, torch.Tensor.numpy):
            return function(*args, **(kwargs or {}))
        value = self.answers[len(self.values)] if self.answers else function(*args, **kwargs or {})
        self.values.append(value)
        return value


class WithoutDeviceGuards(TorchFunctionMode):
    """Two methods select the GPU first, which a CPU build of torch cannot, even for fakes."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function not in (torch.Tensor.contiguous, torch.Tensor.__getitem__):
            return function(*args, **(kwargs or {}))
        move = torch.ops.aten._to_copy
        on_meta = tree_map_only(torch.Tensor, lambda tensor: move(tensor, device='meta'), args)
        return move(function(*on_meta), device=args[0].device)


@pytest.mark.parametrize(('sampling', 'waits'), WAITS)
def test_on_fake_cuda_tensors(as_on_a_gpu, monkeypatch, sampling, waits):
    """Fake tensors hold no values, so any wait but the listed reads raises."""
    spconv = pytest.importorskip('spconv.pytorch.ops')
    # A crop of 40,960 points and the limit for comparing every pair, both at an eighth.
    monkeypatch.setattr(batch_search, '_SMALL_CLOUD', batch_search._SMALL_CLOUD // 8)
    shape = (2, 40_960 // 8, 3)
    with plain_pytorch(), Reads() as real:  # The CPU's kernels would read values too.
        pyramid_of(torch.rand(shape), sampling)

    rulebooks = []

    def get_indice_pairs(cells, *arguments, **options):  # Its kernels need real memory.
        rulebooks.append(cells.device.type)
        return cells, cells.new_empty(2, 27, len(cells)), None

    monkeypatch.setattr(spconv, 'get_indice_pairs', get_indice_pairs)
    monkeypatch.setattr(adjacency, 'kernels_enabled', lambda: True)
    monkeypatch.setattr(adjacency, 'spconv_runs_on', lambda device_type: True)
    monkeypatch.setattr(FakeTensor, 'tolist', torch.Tensor.tolist)  # One read, as it really is.
    with FakeTensorMode(), WithoutDeviceGuards(), Reads(real.values) as fake:
        pyramid = pyramid_of(torch.empty(shape, device='cuda'), sampling)
    assert pyramid.parents[-1].is_cuda
    assert len(fake.values) == waits
    assert rulebooks == ['cuda'] * (waits // 2)


@pytest.mark.skipif(not torch.cuda.is_available(), reason='needs a GPU')
@pytest.mark.parametrize('count', [40_960, 65_536])
@pytest.mark.parametrize(('sampling', 'waits'), WAITS)
def test_on_a_gpu(as_on_a_gpu, sampling, waits, count):
    xyz = torch.rand(6, count, 3, device='cuda')
    pyramid_of(xyz, sampling)  # Loading kernels may wait.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter('always')
        torch.cuda.set_sync_debug_mode('warn')
        try:
            pyramid_of(xyz, sampling)
        finally:
            torch.cuda.set_sync_debug_mode('default')
    seen = [(w.filename, w.lineno) for w in caught if 'called a synchronizing' in str(w.message)]
    assert len(seen) == waits, seen
