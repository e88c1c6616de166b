"""When the Triton path is taken."""

import contextlib
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch
from torch.utils.checkpoint import checkpoint

from cfsa_seg import ops
from cfsa_seg.ops import dispatch


@pytest.fixture
def pretend(monkeypatch):
    """Let the CPU pose as a GPU with some Triton, and return whether its kernels would be used."""

    def uses_triton(version, get_target):
        active = SimpleNamespace(get_current_target=get_target)
        runtime = SimpleNamespace(driver=SimpleNamespace(active=active))
        triton = SimpleNamespace(__version__=version, runtime=runtime) if version else None
        monkeypatch.setitem(sys.modules, 'triton', triton)
        return dispatch.uses_triton(torch.ones(1))

    monkeypatch.setenv('CFSA_SEG_TRITON', '1')
    monkeypatch.setattr(dispatch, '_TRITON_DEVICE', 'cpu')
    monkeypatch.setattr(torch.cuda, 'device', contextlib.nullcontext)
    dispatch.triton_runs_on.cache_clear()
    yield uses_triton
    dispatch.triton_runs_on.cache_clear()


@pytest.mark.parametrize(
    ('version', 'backend', 'arch', 'expected'),
    [
        ('3.3.0', 'cuda', 80, True),
        ('3.10.0+git1a2b', 'cuda', 120, True),
        ('3.2.0', 'cuda', 90, False),
        ('2.1.0', 'cuda', 90, False),
        (None, 'cuda', 90, False),
        ('3.7.1', 'cuda', 75, False),
        ('3.7.1', 'hip', 'gfx942', False),
    ],
)
def test_triton_is_used_where_it_can_build_the_kernels(pretend, version, backend, arch, expected):
    assert pretend(version, lambda: SimpleNamespace(backend=backend, arch=arch)) == expected


def test_a_triton_that_cannot_start_leaves_the_plain_path(pretend):
    def no_compiler():
        raise RuntimeError('Failed to find C compiler')

    with pytest.warns(UserWarning, match='plain PyTorch: Failed to find C compiler'):
        assert not pretend('3.7.1', no_compiler)


@pytest.mark.parametrize(('setting', 'expected'), [(None, False), ('1', True), ('0', False)])
def test_the_variable_turns_triton_on(launches, device, monkeypatch, setting, expected):
    monkeypatch.delenv('CFSA_SEG_TRITON')
    if setting:
        monkeypatch.setenv('CFSA_SEG_TRITON', setting)
    assert dispatch.uses_triton(torch.ones(1, device=device)) == expected


def test_deterministic_mode_avoids_the_kernels(launches, device, deterministic):
    assert not dispatch.uses_triton(torch.ones(1, device=device))


def test_many_neighbours_are_found_without_the_kernel(launches, device):
    xyz = torch.arange(300.0, device=device).view(100, 3)
    assert ops.knn(xyz, xyz[:1], 65)[0].tolist() == [list(range(65))]
    assert not launches


def test_a_plain_block_holds_in_the_backward_pass_of_another_thread(launches, device):
    rows = torch.randn(4, 3, device=device, requires_grad=True)
    with ops.plain_pytorch(), ThreadPoolExecutor() as pool:
        with ops.plain_pytorch():  # Leaving an inner block must not end the outer one.
            out = checkpoint(ops.gate, rows, rows, rows, use_reentrant=False)
        pool.submit(out.sum().backward).result()
    assert not launches
    ops.gate(rows, rows, rows)
    assert launches == ['gate_forward']
