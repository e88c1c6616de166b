"""A progress bar in place of mmengine's log lines."""

from typing import Any

from mmengine.hooks import Hook
from tqdm import tqdm

_SHAPE = 'training {percentage:3.0f}% |{bar}| {elapsed}<{remaining}{postfix}'
_STEPS_AVERAGED = 50


class ProgressBar(Hook):
    """Shows the progress that `OneCycleLoop` reports, and counts the steps."""

    def __init__(self, visible: bool) -> None:
        self.visible, self.steps = visible, 0

    def before_train(self, runner: Any) -> None:
        self.bar = tqdm(total=1.0, bar_format=_SHAPE, disable=None if self.visible else True)

    def after_train_iter(self, runner: Any, batch_idx: int, data_batch: Any, outputs: Any) -> None:
        self.steps += 1
        hub = runner.message_hub
        loss = hub.get_scalar('train/loss').mean(_STEPS_AVERAGED)
        self.bar.set_postfix_str(f'step {runner.iter + 1}, loss {loss:.3f}', refresh=False)
        progress = hub.get_info('progress', (runner.iter + 1) / runner.max_iters)
        self.bar.update(min(progress, 0.9999) - self.bar.n)  # Rounding must not pass the total.

    def after_train(self, runner: Any) -> None:
        self.bar.update(1 - self.bar.n)
        self.bar.close()
