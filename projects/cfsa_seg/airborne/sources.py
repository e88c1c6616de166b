"""What each real file's codes mean, how often training draws it, and whose it is.

The meanings were judged by a model from pictures. docs/sample-data.md says where to get the files.
"""

from dataclasses import dataclass, field

import numpy as np

from . import labels as lb


@dataclass(frozen=True)
class Legend:
    """A publisher's codes. A code that is not named here is unlabelled."""

    labels: dict[int, int]
    # Codes that also hold points on the ground. They have their label only well above it.
    vague: dict[int, int] = field(default_factory=dict)
    noise: tuple[int, ...] = ()  # Believed only far from the ground.
    dropped: tuple[int, ...] = ()  # Invented points, and overlap that was never classified.

    def labels_of(self, codes: np.ndarray) -> np.ndarray:
        """The labels that codes have well above the ground."""
        table = np.full(256, lb.UNLABELLED, np.uint8)
        for code, label in (self.labels | self.vague).items():
            table[code] = label
        return table[codes]


@dataclass(frozen=True)
class WrongPart:
    """Where a file's `code` is wrong: a box, in metres from the file's lowest x, y and z."""

    code: int
    low: tuple[float, float, float]
    high: tuple[float, float, float]

    def holds(self, xyz: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Takes all of the file's points."""
        local = xyz - xyz.min(axis=0)
        return (codes == self.code) & ((local >= self.low) & (local <= self.high)).all(axis=1)


@dataclass(frozen=True)
class Source:
    """A file under the data folder. Its `weight` is its share of the real training scenes."""

    path: str
    legend: Legend
    credit: str
    weight: float = 0
    crop: tuple[float, float] = (np.inf, np.inf)  # Metres kept, from the south-west corner.
    hidden_water: bool = False  # Some of its water is coded as ground.
    river_level: float = -np.inf  # Everything lower is water.
    wrong: tuple[WrongPart, ...] = ()

    @property
    def name(self) -> str:
        return self.path.split('/')[-1]

    @property
    def split(self) -> str:
        return self.path.split('/')[1]


PLANTS = {2: lb.GROUND, 3: lb.VEGETATION, 4: lb.VEGETATION, 5: lb.VEGETATION}
COMPLETE = PLANTS | {6: lb.BUILDING, 9: lb.WATER, 17: lb.BRIDGE}

# Code 1 is cars, walls and clutter, and in towns also facades, lamps and wires.
FRENCH = Legend(COMPLETE, {1: lb.MAN_MADE}, noise=(7, 65), dropped=(66,))
FRENCH_WITH_ROOFS = Legend(COMPLETE, {1: lb.BUILDING_OR_OTHER}, noise=(7, 65))
UNFINISHED = Legend(COMPLETE, {1: lb.STANDING}, noise=(7, 65))
DUTCH = Legend({2: lb.GROUND, 6: lb.BUILDING, 9: lb.WATER, 26: lb.BRIDGE}, {1: lb.PLANT_OR_OTHER})
# The terms of the tower labels are not stated. So that they teach nothing, 1 and 15 are one label.
LINE = {2: lb.GROUND, 9: lb.WATER, 14: lb.WIRE}
CORRIDOR = Legend(LINE, {1: lb.PLANT_OR_TOWER, 15: lb.PLANT_OR_TOWER})
CORRIDOR_SCORED = Legend(LINE | {15: lb.TOWER}, {1: lb.PLANT_OR_OTHER})
SWISS = Legend(PLANTS | {6: lb.BUILDING, 17: lb.OTHER}, noise=(7,), dropped=(12,))
NORWEGIAN = Legend({2: lb.GROUND, 10: lb.BRIDGE}, {1: lb.ABOVE_GROUND}, noise=(7,))
GERMAN = Legend(
    {2: lb.GROUND, 9: lb.WATER, 17: lb.BRIDGE}, {1: lb.STANDING, 20: lb.STANDING}, dropped=(26,)
)
FINNISH = Legend({2: lb.GROUND, 10: lb.BRIDGE}, {1: lb.STANDING, 3: lb.STANDING}, noise=(7,))
BUSH = Legend({2: lb.GROUND, 4: lb.VEGETATION, 5: lb.VEGETATION}, {3: lb.VEGETATION})
FOREST = Legend(PLANTS, {1: lb.VEGETATION}, noise=(7,))
GROUND_ONLY = Legend({2: lb.GROUND, 17: lb.BRIDGE}, {1: lb.ABOVE_GROUND})
WOODED = Legend({2: lb.GROUND}, {1: lb.PLANT_OR_OTHER})
# Its code 14 is wires, but also the rims of tree crowns.
ARIZONAN = Legend(COMPLETE, {0: lb.ABOVE_GROUND, 1: lb.ABOVE_GROUND, 14: lb.ABOVE_GROUND})

TREES_AS_BUILDING = (WrongPart(6, (6, 11.5, 0), (20, 15.5, 10)),)
INSULATORS_UNCLASSIFIED = (WrongPart(1, (15, 5, 15), (38, 25, 50)),)
BARE_ROCK_UNCLASSIFIED = (
    WrongPart(1, (440, 440, 0), (625, 660, 12)),
    WrongPart(1, (630, 290, 0), (830, 450, 12)),
    WrongPart(1, (630, 450, 0), (730, 560, 12)),
)

IGN = 'IGN, Lidar HD; Licence Ouverte 2.0'
AHN = 'AHN; CC0'
KENTUCKY = 'KyFromAbove; public domain'
NORWAY = 'Kartverket and Geovekst; CC BY 4.0'
UNKNOWN = 'Publisher or terms unknown; for scoring only'

SOURCES = (
    Source('ign/train/corse', FRENCH, IGN, 2),
    Source('ign/train/crop_1', FRENCH, IGN, 2),
    Source('ign/train/crop_2', FRENCH, IGN, 2.5),
    Source('ign/train/crop_3', FRENCH, IGN, 1),
    Source('ign/train/decimated_0292_6833', FRENCH, IGN, 4),
    Source('ign/train/decimated_0382_6565', FRENCH, IGN, 3),
    Source('ign/train/fields_0484_6633', FRENCH, IGN, 2.5),
    Source('ign/train/pont', FRENCH, IGN, 3),
    Source('ign/train/village_coclico_ref', FRENCH, IGN, 13),
    Source('ahn3/train/ahn3_cropped_1', DUTCH, AHN, 10),
    Source('ahn3/train/ahn_2386_9702', DUTCH, AHN, 1.5),
    Source('corridor/train/12BZ1_21', CORRIDOR, AHN, 3),
    Source('corridor/train/12DN1_11', CORRIDOR, AHN, 3),
    Source('world/train/france_pilat_1', FRENCH, IGN, 2),
    Source('world/train/france_pilat_2', FRENCH, IGN, 1.5),
    Source('world/train/france_brittany_forest', FRENCH, IGN, 2.5),
    Source('world/train/france_font_blanche', FRENCH, IGN, 2),
    Source('world/train/france_plaisir_chateau', FRENCH_WITH_ROOFS, IGN, 4),
    Source('world/train/france_decimated_0299_6802', FRENCH, IGN, 2),
    Source('world/train/france_decimated_0300_6802', FRENCH, IGN, 1),
    Source('world/train/france_village_870000_6618000', UNFINISHED, IGN, 1.5),
    Source('world/train/france_town_792000_6272000', UNFINISHED, IGN, 1),
    Source('world/train/switzerland_zurich', SWISS, 'Canton of Zurich; open data', 6),
    Source('world/train/norway_holtalen_bridge', NORWEGIAN, NORWAY, 3.5, hidden_water=True),
    Source('world/train/norway_holtalen_farms', NORWEGIAN, NORWAY, 3, hidden_water=True),
    Source('world/train/germany_nrw_291_5744', GERMAN, 'Geobasis NRW; dl-de/zero-2-0', 2.5,
           crop=(220, 800)),
    Source('world/train/finland_otaniemi', FINNISH, 'National Land Survey of Finland; CC BY 4.0',
           1.5),
    Source('world/train/new_zealand_coromandel', BUSH, 'Regional Software Holdings; CC BY 4.0', 4),
    Source('world/train/usa_florida_pines', FOREST, 'NEON; CC0 or CC BY', 2),
    Source('world/train/usa_kentucky_georgetown_suburb', GROUND_ONLY, KENTUCKY, 5),
    Source('world/train/usa_kentucky_georgetown_school', GROUND_ONLY, KENTUCKY, 3,
           crop=(560, np.inf)),
    Source('world/train/usa_kentucky_black_mountain', FOREST, KENTUCKY, 3),
    Source('world/train/usa_kentucky_frankfort', GROUND_ONLY, KENTUCKY, 4, hidden_water=True,
           river_level=140.8),
    # Never drawn: its river and its footbridge have the codes of the land.
    Source('world/train/usa_oregon_autzen', GROUND_ONLY, 'The Autzen survey; CC BY 4.0'),

    Source('ign/val/bat', UNFINISHED, IGN),
    Source('ign/val/st_barth_100m', UNFINISHED, IGN, wrong=TREES_AS_BUILDING),
    Source('ahn3/val/ahn3_cropped_2', DUTCH, AHN),
    Source('ahn3/val/ahn_2397_9705', DUTCH, AHN),
    Source('corridor/val/12AN2_20', CORRIDOR_SCORED, AHN, wrong=INSULATORS_UNCLASSIFIED),
    Source('world/val/france_alsace_forest_edge', FRENCH, IGN),
    Source('world/val/usa_kentucky_versailles', GROUND_ONLY, KENTUCKY),
    Source('world/val/usa_kentucky_ridge_tower', GROUND_ONLY, KENTUCKY),
    Source('world/val/usa_arizona_williams', ARIZONAN, UNKNOWN),
    Source('world/val/usa_mountain_lake', UNFINISHED, UNKNOWN),
    Source('world/val/usa_north_california', UNFINISHED, UNKNOWN),
    Source('world/val/usa_california_coast_houses', GROUND_ONLY, UNKNOWN),
    Source('world/val/usa_pennsylvania_holtwood_dam', GROUND_ONLY, UNKNOWN, hidden_water=True,
           wrong=BARE_ROCK_UNCLASSIFIED),
    Source('world/val/canada_vancouver_island_1', WOODED, UNKNOWN, hidden_water=True),
    Source('world/val/canada_ontario_hills', WOODED, UNKNOWN, hidden_water=True),
    Source('world/val/costa_rica_samara_coast', UNFINISHED, UNKNOWN),
)  # fmt: skip

TRAINING = tuple(source for source in SOURCES if source.split == 'train' and source.weight)
VALIDATION = tuple(source for source in SOURCES if source.split == 'val')
