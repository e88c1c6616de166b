"""Every kernel compiles for real GPUs, with the arguments that the operators give it.

Triton is told of a GPU that is not there, so this file runs itself in a process of its own.
"""

import importlib
import os
import pkgutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

from cfsa_seg import ops
from cfsa_seg.ops import cuda, dispatch


def kernel_names():
    modules = [
        importlib.import_module(f'{cuda.__name__}.{module.name}')
        for module in pkgutil.iter_modules(cuda.__path__)
    ]
    names = {name for module in modules for name in vars(module)}
    passes = {name for name in names if name.endswith(('_forward', '_backward'))}
    return passes | {'curve_keys', 'select_neighbours'}


@pytest.mark.parametrize('capability', [80, 90])
def test_every_kernel_compiles_once_for_all_sizes(capability, tmp_path):
    pytest.importorskip('triton')
    environment = {**os.environ, 'TRITON_INTERPRET': '0', 'TRITON_CACHE_DIR': str(tmp_path)}
    command = [sys.executable, __file__, str(capability)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert set(done.stdout.split()) == kernel_names()


def compile_instead_of_running(capability):
    import triton
    from triton.backends.compiler import GPUTarget

    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_target=lambda: GPUTarget('cuda', capability, 32),
            get_current_device=lambda: 0,
            get_current_stream=lambda device: 0,
        )
    )
    run, binaries = triton.JITFunction.run, set()

    def compile_only(kernel, *arguments, grid, warmup, **named):
        compiled = run(kernel, *arguments, grid=grid, warmup=True, **named)
        assert compiled.asm['cubin'] and f'.target sm_{capability}' in compiled.asm['ptx']
        print(kernel.__name__)
        binaries.add(compiled.hash)

    triton.JITFunction.run = compile_only
    return binaries


def launch_every_kernel(count, k, width, dtype):
    from cfsa_seg.ops.cuda import functions

    xyz, lists = torch.rand(count, 3, dtype=dtype), torch.zeros(count, k, dtype=torch.int64)
    rows, weight, direction = (
        torch.zeros(shape, dtype=dtype, requires_grad=True)
        for shape in [(count, width), (8, width), (width,)]
    )
    ops.knn(xyz, xyz, k)
    offsets = functions.neighbour_offsets(xyz, lists)
    functions.offset_products(xyz, offsets)
    functions.neighbour_max(rows.detach(), lists)
    outs = [
        *functions.encoded_moments(xyz, offsets, weight, direction),
        *functions.gathered_moments(rows, lists, direction),
        functions.neighbour_sum(rows, lists),
        functions.neighbour_max(rows, lists),
        functions.softmax_pool(rows, rows, lists),
        functions.gate(rows, rows, rows),
    ]
    sum(outs).sum().backward()


if __name__ == '__main__':
    os.environ['CFSA_SEG_TRITON'] = '1'
    dispatch._TRITON_DEVICE, dispatch.triton_runs_on = 'cpu', lambda device: True
    binaries = compile_instead_of_running(int(sys.argv[1]))
    launch_every_kernel(100, 16, 32, torch.float32)
    for_one_size = set(binaries)
    for count in (1, 5, 64, 4097):
        launch_every_kernel(count, 16, 32, torch.float32)
        assert binaries == for_one_size, f'{count} points compiled a kernel again'
    launch_every_kernel(1, 1, 1, torch.float32)
    launch_every_kernel(48, 5, 300, torch.float64)
