"""Interleaved timing of two programs that live in different Python environments.

Each side is a script that defines cases and calls `serve`. A case prepares its inputs and returns
the function to time. Only one side runs at any moment.
"""

import functools
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


class Side:
    def __init__(self, python: str, script: str) -> None:
        self.command = [python, str(Path(__file__).with_name(script))]

    @functools.cached_property
    def process(self) -> subprocess.Popen:
        """Started on first use."""
        pipe = subprocess.PIPE
        return subprocess.Popen(self.command, stdin=pipe, stdout=pipe, text=True)

    def ask(self, case: str, **arguments: Any) -> dict:
        """Run the case once: its seconds, and whatever else it reports."""
        print(json.dumps([case, arguments]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def close(self) -> None:
        if 'process' in vars(self):
            self.process.communicate()


@dataclass
class Bench:
    """What a section works with."""

    data: Path
    scratch: Path
    ours: Side
    peer: Side
    pdal: str


def race(
    entries: dict[str, tuple[Side, str]], rounds: int, warm_up: bool = True, **arguments: Any
) -> dict[str, dict]:
    """Each entry's last report, with its median seconds over `rounds`, after one to `warm_up`."""
    reports: dict[str, list] = {name: [] for name in entries}
    for _ in range(warm_up + rounds):
        for name, (side, case) in entries.items():
            time.sleep(0.05)  # The other side's threads spin for a moment after their work.
            reports[name].append(side.ask(case, **arguments))
    return {
        name: {**runs[-1], 'seconds': statistics.median(run['seconds'] for run in runs[-rounds:])}
        for name, runs in reports.items()
    }


def print_table(title: str, rows: Iterable[list]) -> None:
    """Markdown, a row at a time. The first row is the header."""
    print(f'\n## {title}\n')
    for number, row in enumerate(rows):
        print('|', ' | '.join(row), '|', flush=True)
        if not number:
            print('| --- ' * len(row) + '|')


def serve(cases: dict[str, Any]) -> None:
    replies = os.fdopen(os.dup(1), 'w')
    os.dup2(2, 1)  # Libraries print; keep that out of the replies.
    prepared: dict[str, Callable] = {}
    previous = None
    for line in sys.stdin:
        case, arguments = json.loads(line)
        if arguments != previous:
            prepared, previous = {}, arguments
        if case not in prepared:
            prepared[case] = cases[case](**arguments)
        start = time.perf_counter()
        report = prepared[case]()
        seconds = time.perf_counter() - start
        extra = report if isinstance(report, dict) else {}
        print(json.dumps({'seconds': seconds, **extra}), file=replies, flush=True)


def saved_mebibytes(forward: Callable) -> float:
    """The distinct storage that autograd keeps for the backward pass, weights aside."""
    import torch

    sizes = {}

    def pack(tensor: torch.Tensor) -> torch.Tensor:
        if not isinstance(tensor if tensor._base is None else tensor._base, torch.nn.Parameter):
            sizes[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
        forward()
    return sum(sizes.values()) / 2**20


def network_case(model: Any, forward: Callable, labels: Any, work: str) -> Callable:
    """The same work for either side. `forward` returns (N, classes) logits, search included."""
    import torch

    model.train(work != 'inference')
    if work == 'inference':
        return torch.no_grad()(forward)

    def loss() -> torch.Tensor:
        return torch.nn.functional.cross_entropy(forward(), labels)

    if work == 'memory':
        return lambda: {'mebibytes': saved_mebibytes(loss)}
    optimizer = torch.optim.Adam(model.parameters(), 0.01, fused=True)

    def step() -> None:
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    return step
