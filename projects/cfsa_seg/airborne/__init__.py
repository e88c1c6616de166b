"""The airborne model's classes, its training scenes, and the scenes and rules that score it."""

from .labels import CODES, LABEL_SETS, NAMES, UNLABELLED
from .prepare import prepare
from .scenes import TrainingScenes

__all__ = ['CODES', 'LABEL_SETS', 'NAMES', 'UNLABELLED', 'TrainingScenes', 'prepare']
