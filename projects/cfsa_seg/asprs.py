"""The standard class codes of LAS files."""

NEVER_CLASSIFIED = 0
OTHER = 1
GROUND = 2
LOW_VEGETATION = 3
MEDIUM_VEGETATION = 4
HIGH_VEGETATION = 5
BUILDING = 6
NOISE = 7
WIRE = 14
TOWER = 15
HIGH_NOISE = 18

NAMES = {
    NEVER_CLASSIFIED: 'never classified',
    OTHER: 'other',
    GROUND: 'ground',
    LOW_VEGETATION: 'low vegetation',
    MEDIUM_VEGETATION: 'medium vegetation',
    HIGH_VEGETATION: 'high vegetation',
    BUILDING: 'building',
    NOISE: 'noise',
    9: 'water',
    10: 'rail',
    11: 'road',
    13: 'shield wire',
    WIRE: 'wire',
    TOWER: 'tower',
    16: 'insulator',
    17: 'bridge',
    HIGH_NOISE: 'high noise',
}


def name_of(code: int) -> str:
    """The standard name of a code, or 'class 65' for one that has none."""
    return NAMES.get(code, f'class {code}')
