"""One-cycle training to a number of epochs or a deadline, and mixed precision on the CPU."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmdet3d.registry import LOOPS, OPTIM_WRAPPERS
from mmengine.dist import broadcast_object_list
from mmengine.optim import OptimWrapper
from mmengine.runner import EpochBasedTrainLoop

_WARM_UP = 0.05


@LOOPS.register_module()
class OneCycleLoop(EpochBasedTrainLoop):
    """Warms the learning rate up, then lowers it along a cosine to reach zero at the end.

    The end is `max_epochs` or, if sooner, `seconds` of training, which a resumed run goes on
    counting. It needs no `param_scheduler`.

    Args:
        fixed_norms: The last share of the run, in which batch norms keep their running statistics.
            The weights then suit the statistics that prediction uses, which a small batch lacks.
    """

    def __init__(
        self,
        runner: Any,
        dataloader: Any,
        seconds: float = math.inf,
        fixed_norms: float = 0.0,
        **arguments: Any,
    ) -> None:
        super().__init__(runner, dataloader, **arguments)
        self.fixed_norms = fixed_norms
        self.seconds, self._is_first_step = seconds, True

    def run_epoch(self) -> None:
        runner, hub = self.runner, self.runner.message_hub
        began = time.monotonic() - hub.get_info('trained_seconds', 0.0)
        runner.call_hook('before_train_epoch')
        runner.model.train()
        for index, batch in enumerate(self.dataloader):
            elapsed = [time.monotonic() - began]
            broadcast_object_list(elapsed)  # All ranks must stop at the same step.
            progress = max(elapsed[0] / self.seconds, (self._iter + 0.5) / self._max_iters)
            if progress >= 1 and self._iter:
                self._max_epochs = self._epoch + 1
                break
            hub.update_info('progress', progress, resumed=False)
            factor = min(progress / _WARM_UP, (1 + math.cos(math.pi * min(progress, 1))) / 2)
            for group in runner.optim_wrapper.param_groups:
                group['lr'] = group.setdefault('initial_lr', group['lr']) * factor
            if self.fixed_norms and progress > 1 - self.fixed_norms:
                _fix_norms(runner.model)
            self.run_iter(index, batch)
            if self._is_first_step:  # It starts the loaders and compiles kernels, which is set-up.
                began = time.monotonic() - hub.get_info('trained_seconds', 0.0)
                self._is_first_step = False
        hub.update_info('trained_seconds', time.monotonic() - began)
        runner.call_hook('after_train_epoch')
        self._epoch += 1


def _fix_norms(model: torch.nn.Module) -> None:
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm1d | torch.nn.SyncBatchNorm):
            module.eval()


@OPTIM_WRAPPERS.register_module()
class CpuAmpOptimWrapper(OptimWrapper):
    """bfloat16 autocast, which needs no loss scaling. mmengine's own wrapper insists on a GPU."""

    @contextmanager
    def optim_context(self, model: torch.nn.Module) -> Iterator[None]:
        with super().optim_context(model), torch.autocast('cpu', torch.bfloat16):
            yield
