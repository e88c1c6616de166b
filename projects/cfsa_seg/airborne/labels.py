"""The model's classes, and the labels that say only "one of these classes".

A label is a class's index, or `len(CODES) + i` for one of `LABEL_SETS[i]`, or `UNLABELLED`.
"""

import numpy as np

CODES = (1, 2, 5, 6, 7, 9, 14, 15, 17, 18)
NAMES = (
    'other', 'ground', 'vegetation', 'building', 'low noise',
    'water', 'wire', 'tower', 'bridge', 'high noise',
)  # fmt: skip
OTHER, GROUND, VEGETATION, BUILDING, LOW_NOISE, WATER, WIRE, TOWER, BRIDGE, HIGH_NOISE = range(10)

LABEL_SETS = (
    (GROUND, WATER),
    (OTHER, GROUND, VEGETATION),
    (OTHER, VEGETATION),
    (OTHER, BUILDING),
    (OTHER, VEGETATION, BUILDING),
    (OTHER, VEGETATION, TOWER),
    (OTHER, BUILDING, WIRE, TOWER),
    (OTHER, VEGETATION, BUILDING, WIRE, TOWER),
)
(
    GROUND_OR_WATER,
    NEAR_GROUND,
    PLANT_OR_OTHER,
    BUILDING_OR_OTHER,
    STANDING,
    PLANT_OR_TOWER,
    MAN_MADE,
    ABOVE_GROUND,
    UNLABELLED,
) = range(len(CODES), len(CODES) + len(LABEL_SETS) + 1)

# ALLOWS[label, class] says whether a point with that label may be of that class.
ALLOWS = np.array(
    [
        np.isin(range(len(CODES)), classes)
        for classes in (*range(len(CODES)), *LABEL_SETS, range(len(CODES)))
    ]
)


def classes_of(codes: np.ndarray) -> np.ndarray:
    """The classes of standard codes. All three bands are vegetation; the rest is unlabelled."""
    table = np.full(256, UNLABELLED, np.uint8)
    table[list(CODES)] = range(len(CODES))
    table[[3, 4]] = VEGETATION
    return table[codes]


def is_any(labels: np.ndarray, *wanted: int) -> np.ndarray:
    """Like `np.isin`, and several times as fast."""
    table = np.zeros(UNLABELLED + 1, bool)
    table[list(wanted)] = True
    return table.take(labels)
