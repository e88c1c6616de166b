"""Keeping mmengine's checkpoint hooks off the files that are not ours to replace or remove."""

import re
from pathlib import Path
from typing import Any

from mmengine.hooks import CheckpointHook, Hook

from ..errors import InputError
from ..outputs import Guard


class CheckpointGuard(Hook):
    """Refuses a run before its first step if a checkpoint of it would replace such a file."""

    def before_train_epoch(self, runner: Any) -> None:
        for hook in _checkpoint_hooks(runner):
            runner.guard.check(_in_the_way(hook, runner))
            _spare_others_files(hook)

    def after_train_epoch(self, runner: Any) -> None:
        # A user may have write-protected a checkpoint meanwhile, in order to keep it.
        for hook in _checkpoint_hooks(runner):
            _spare_others_files(hook)


def may_replace(guard: Guard, path: Path) -> bool:
    try:
        guard.check([path])
    except InputError:
        return False
    return True


def _checkpoint_hooks(runner: Any) -> list[CheckpointHook]:
    return [hook for hook in runner.hooks if isinstance(hook, CheckpointHook)]


def _in_the_way(hook: CheckpointHook, runner: Any) -> list[Path]:
    """The files that have the name of a checkpoint still to come."""
    if hook.by_epoch:
        to_come = range(runner.epoch + 1, runner.max_epochs + 1)
    else:
        to_come = range(runner.iter + 1, runner.max_iters + 1)
    found = []
    for path in Path(hook.out_dir).glob('*'):
        steps = [step for step in map(int, re.findall('[0-9]+', path.name)) if step in to_come]
        names = tuple(hook.filename_tmpl.format(step) for step in steps)
        is_best = hook.save_best and path.name.startswith('best_') and path.name.endswith(names)
        if path.name in names or is_best:
            found.append(path)
    # This one is only a note of the newest checkpoint's path, whoever wrote it.
    pointer = Path(runner.work_dir, 'last_checkpoint')
    suffix = Path(hook.filename_tmpl).suffix.encode()
    if pointer.is_file() and not pointer.read_bytes().strip().endswith(suffix):
        found.append(pointer)
    return found


def _spare_others_files(hook: CheckpointHook) -> None:
    """Take them off the hook's lists of what to remove once there is a newer or better one.

    A resumed run inherits those lists, wherever its checkpoint came from.
    """

    def is_ours(path: str | Path) -> bool:
        return Path(path).parent == Path(hook.out_dir) and may_replace(Guard(), Path(path))

    kept = getattr(hook, 'keep_ckpt_ids', [])
    for step in list(kept):
        if not is_ours(Path(hook.out_dir, hook.filename_tmpl.format(step))):
            kept.remove(step)
    if getattr(hook, 'best_ckpt_path', None) and not is_ours(hook.best_ckpt_path):
        hook.best_ckpt_path = None
    for key, path in getattr(hook, 'best_ckpt_path_dict', {}).items():
        if path and not is_ours(path):
            hook.best_ckpt_path_dict[key] = None
