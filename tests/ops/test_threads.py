import gc
import runpy
import signal
import time

import numba
import pytest

from cfsa_seg.ops.cpu.threads import run_each

MODULE = """
from cfsa_seg.ops.cpu.threads import kernel

@kernel
def double(x):
    return 2 * x
"""


@pytest.mark.parametrize('writable', [True, False])
def test_a_kernel_is_cached_where_it_can_be_and_runs_anyway(tmp_path, monkeypatch, writable):
    source = tmp_path / 'module.py'
    source.write_text(MODULE)
    # No folder can be made in place of a file, or under one. Permissions would not stop root.
    monkeypatch.setattr(numba.config, 'CACHE_DIR', '')
    monkeypatch.setenv('HOME', str(source))
    monkeypatch.setenv('XDG_CACHE_HOME', str(source))
    if not writable:
        (tmp_path / '__pycache__').touch()
    assert runpy.run_path(str(source), run_name='__main__')['double'](21) == 42
    assert any(tmp_path.rglob('*.nbi')) == writable


@pytest.mark.parametrize('fault', [KeyboardInterrupt, MemoryError, SystemExit])
def test_a_fault_on_any_thread_reaches_the_caller(two_threads, fault):
    def job(start, stop):
        if start == 5:
            raise fault
        return stop

    assert run_each(job, [(i, i + 1) for i in range(5)]) == [1, 2, 3, 4, 5]
    with pytest.raises(fault):
        run_each(job, [(i, i + 1) for i in range(9)])


def test_an_interrupt_at_any_moment_reaches_the_caller(two_threads):
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    gc.disable()  # Python drops what is raised in the collector's callbacks; hypothesis has one.
    try:
        for microseconds in range(20, 1000, 20):
            deadline = time.monotonic() + 5
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, microseconds / 1e6)
                while time.monotonic() < deadline:
                    run_each(max, [(0, 1), (1, 2)])
    finally:
        gc.enable()
        signal.signal(signal.SIGALRM, before)
