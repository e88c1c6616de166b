"""The rules by which predictions are scored against real, partly labelled files.

A point is *known* if its code means one class. Otherwise its code only rules some classes out.

- IoU. A known point is a hit or a miss of its class. Any point is a false alarm of a predicted
  class that its code rules out. Other points do not count, so confusion within "not ground" is not
  seen. A class is scored only in files that have known points of it.
- A vague code, such as 1, within 0.5 m of the file's ground allows ground, water, vegetation and
  other, because many publishers leave ground points unclassified.
- Ground errors are the file's ground that is missed, plus predicted ground that is over 0.5 m from
  the file's surface, as a share of all points. Ground called on the file's water is no error here,
  as a ground filter knows no water.
- In a file whose water is coded as ground, predicted water counts as ground.
- False wire or tower is a share of the points whose code rules both out. That leaves out what
  stands on the ground in files that code only their ground, since some have real lines.
- Confident labels are judged on known points, and on other points only where they are ruled out.
"""

from dataclasses import dataclass

import numpy as np

from . import labels as lb
from .sources import Source

GROUND_TOLERANCE = 0.5  # Metres.
CONFIDENT = 0.9


@dataclass(frozen=True)
class Truth:
    """A file's codes, and each point's height over the surface of the file's ground."""

    source: Source
    codes: np.ndarray
    height: np.ndarray

    @property
    def labels(self) -> np.ndarray:
        return self.source.legend.labels_of(self.codes)

    def classes(self, predicted_codes: np.ndarray) -> np.ndarray:
        """Predicted codes as classes. A code that the model should not give counts as other."""
        classes = lb.classes_of(predicted_codes)
        classes[classes == lb.UNLABELLED] = lb.OTHER
        if self.source.hidden_water:
            classes[classes == lb.WATER] = lb.GROUND
        return classes

    def rules_out(self, classes: np.ndarray) -> np.ndarray:
        vague = np.isin(self.codes, list(self.source.legend.vague))
        low = vague & (np.abs(self.height) <= GROUND_TOLERANCE)
        sunken = vague & (self.height < -GROUND_TOLERANCE)
        allowed = lb.ALLOWS[self.labels, classes]
        allowed |= low & lb.is_any(classes, lb.GROUND, lb.WATER, lb.VEGETATION, lb.OTHER)
        allowed |= sunken & lb.is_any(classes, lb.WATER, lb.LOW_NOISE)
        return ~allowed

    def ground_errors(self, predicted_codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the ground that is missed, and of the ground that is false."""
        called, labels = self.classes(predicted_codes) == lb.GROUND, self.labels
        far = (np.abs(self.height) > GROUND_TOLERANCE) & ~lb.is_any(labels, lb.GROUND, lb.WATER)
        return (labels == lb.GROUND) & ~called, called & far

    def overlaps(self, predicted_codes: np.ndarray) -> np.ndarray:
        """Each class's intersection and union (2, classes); zeros if the file does not label it."""
        classes, labels, count = self.classes(predicted_codes), self.labels, len(lb.CODES)
        known = np.bincount(labels, minlength=count)[:count]
        hits = np.bincount(classes[classes == labels], minlength=count)
        false = np.bincount(classes[self.rules_out(classes)], minlength=count)
        return np.where(known > 0, [hits, known + false], 0)

    def false_lines(self, predicted_codes: np.ndarray) -> np.ndarray:
        """Whether each point that can be neither wire nor tower is called one."""
        neither = ~lb.ALLOWS[:, [lb.WIRE, lb.TOWER]].any(axis=1)[self.labels]
        return lb.is_any(self.classes(predicted_codes)[neither], lb.WIRE, lb.TOWER)

    def confident_rights(self, predicted_codes: np.ndarray, confidence: np.ndarray) -> np.ndarray:
        """Whether each confident label that can be judged is right."""
        wrong = self.rules_out(self.classes(predicted_codes))
        judged = wrong | (self.labels < len(lb.CODES))
        return ~wrong[judged & (confidence > CONFIDENT)]
