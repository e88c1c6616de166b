"""Training a config to a model file, or going on with it."""

import copy
import json
import uuid
from dataclasses import dataclass
from pathlib import Path

import torch

from .. import __version__, records
from ..io import open_cloud
from ..model import export
from ..outputs import Guard
from ..plugin.datasets import files_of, hold_out
from ..plugin.launch import wait_for_ranks
from ..plugin.progress import ProgressBar
from ..plugin.runner import CFSARunner
from ..plugin.scripts import Config, build_runner
from ..ranks import place
from ..report.scores import Scores
from .changes import Changes
from .folder import RunFolder


@dataclass(frozen=True)
class Trained:
    model: Path
    scores: Scores | None  # On the validation files. Of several ranks, only the first has them.
    steps: int  # Taken by this call: 0 if the model was up to date.
    earlier_steps: int  # Taken before, by the run that it went on with.
    changes: Changes | None = None  # If a model was adapted. Only the first rank has them.


def train_to_model(
    config: Config,
    output: Path,
    *,
    overwrite: bool = False,
    options: str | None = None,
    progress: bool = True,
) -> Trained:
    """Train a config whose data sets are `CloudFolderDataset`s, in the folder `output`.

    Only what is missing or stale is done. `options` stands for what the user asked, where the
    config also depends on the data: see `RunFolder`.
    """
    config = copy.deepcopy(config)
    settings = _training_settings(config)
    hold_out(config.train_dataloader, config.val_dataloader)
    training = _files_read(config.train_dataloader)
    validation = _files_read(config.val_dataloader)
    if config.get('load_from'):
        training.append(Path(config.load_from))
    guard = Guard([*training, *validation], overwrite)
    folder = RunFolder(output, options or records.fingerprint([], __version__, settings), guard)
    folder.check(with_scores=bool(validation))

    # The paths count too, since a file's place decides which `either` rules hold for it.
    job = records.fingerprint(training, training, settings, folder=folder.path)
    scoring = records.fingerprint(validation, job, config.val_dataloader, folder=folder.path)
    must_train = not records.finished(folder.model, job)
    must_score = bool(validation) and (must_train or not records.finished(folder.scores, scoring))
    outdated = folder.outdated(job) if must_train else []
    if must_train:
        guard.check([folder.config, folder.model, *outdated])
    if must_score:
        guard.check([folder.config, folder.scores])

    is_first, steps = place().rank == 0, 0
    if must_train or must_score:
        _put_in_folder(config, folder)
        checkpoint = folder.latest_checkpoint(job) if must_train else folder.model
        runner = _runner(config, folder, checkpoint, job=job, scoring=scoring)
        # No rank gets a runner until all have come this far, so none is still reading the folder.
        if is_first:
            folder.remove(outdated)
            _save_config(config, folder)
        wait_for_ranks()
        if must_train:
            steps = _train(runner, folder, job, progress and is_first)
        if must_score:
            runner.val()
    if not is_first:
        return Trained(folder.model, None, steps, 0)
    folder.remove_cache()
    scores = Scores.from_dict(json.loads(folder.scores.read_text())) if validation else None
    all_steps = records.read_records(folder.model)[0].facts['steps']
    return Trained(folder.model, scores, steps, all_steps - steps)


def _training_settings(config: Config) -> str:
    """All of the config that the weights depend on."""
    scoring = ('val_', 'test_')
    return json.dumps({k: v for k, v in config.to_dict().items() if not k.startswith(scoring)})


def _files_read(loader: Config | None) -> list[Path]:
    if not loader:
        return []
    clouds, options = files_of(loader.dataset)
    sidecars = (open_cloud(path, options).sidecar for path in clouds)
    return [*clouds, *filter(None, sidecars)]


def _put_in_folder(config: Config, folder: RunFolder) -> None:
    config.work_dir = str(folder.path)
    config.train_dataloader.dataset.pipeline[0].cache_dir = str(folder.cache)
    config.train_dataloader.sampler.num_samples *= place().size
    if config.val_evaluator:
        config.val_evaluator.out_file = str(folder.scores)


def _save_config(config: Config, folder: RunFolder) -> None:
    # mmengine expands {{...}} anywhere in a config file, so users' names must not spell it.
    text = json.dumps(config.to_dict(), indent=1).replace('{{', r'\u007b\u007b')
    with folder.guard.writing(folder.config) as draft:
        draft.write_text(text)


def _runner(
    config: Config, folder: RunFolder, checkpoint: Path | None, *, job: str, scoring: str
) -> CFSARunner:
    """A runner for this one call. What is set here stays out of the saved config."""
    config, here = copy.deepcopy(config), place()
    config.launcher = here.launcher if here.size > 1 else 'none'
    config.log_level = 'ERROR'
    # mmengine shares its counters among the runners of one name, which defaults to the second.
    config.experiment_name = uuid.uuid4().hex
    if checkpoint:
        config.load_from, config.resume = str(checkpoint), checkpoint != folder.model
    if config.val_evaluator:
        config.val_evaluator.job = scoring
        config.train_cfg.val_begin = config.train_cfg.max_epochs + 1  # The model file comes first.
    if not torch.cuda.is_available():
        # A crop takes a millisecond or two, so a worker would only steal a core.
        config.train_dataloader.num_workers = 0
    runner = build_runner(config)
    runner.guard, runner.job, runner.facts = folder.guard, job, folder.facts
    return runner


def _train(runner: CFSARunner, folder: RunFolder, job: str, progress: bool) -> int:
    """Train, write the model file, and return the number of steps taken."""
    bar = ProgressBar(visible=progress)
    runner.register_hook(bar)
    runner.train()
    if runner.rank == 0:
        checkpoint = folder.latest_checkpoint(job)
        assert checkpoint, 'the config must keep the checkpoint hook'
        facts = {**folder.facts, 'steps': runner.iter}
        with folder.guard.writing(folder.model, job=job, facts=facts) as draft:
            export(checkpoint, draft)
    return bar.steps
