"""The two calls of tools/build_airborne.py, on top of `cfsa_seg.training`."""

from collections.abc import Sequence
from pathlib import Path

from ..classes import ClassMap
from ..io import ReadOptions
from ..listing import list_clouds
from ..training import config as steps_of_config
from ..training import run as running
from ..training.choices import Either
from .scripts import Config


def folder_config(
    run: Path,
    train: Sequence[Path],
    val: Sequence[Path],
    classes: ClassMap,
    either: Sequence[Either],
    fields: list[str],
    grid: float,
    options: ReadOptions,
    init: Path | None,
) -> Config:
    config = steps_of_config.recipe()
    config.work_dir = str(run)
    if init:
        steps_of_config.start_from(config, init)
    steps_of_config.set_grid_and_fields(config, grid, fields)
    steps_of_config.set_classes(config, classes)
    steps_of_config.set_either(config, either, classes, list_clouds(train).clouds)
    steps_of_config.set_paths(config, train, val)
    return config


def train_to_model(config: Config, seconds: float | None, steps: int | None) -> None:
    steps_of_config.set_length(config, seconds, steps)
    running.train_to_model(config, Path(config.pop('work_dir')))
