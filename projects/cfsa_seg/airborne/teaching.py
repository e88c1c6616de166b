"""The labels that a real file teaches: its codes, narrowed by heights and by plain shapes.

A network drifts where it is told only "not ground". So the clearest roofs, crowns and cars among
such points get their class by rule, and the doubtful rest keeps its set.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from ..io import Cloud
from . import labels as lb
from .sources import Source
from .surface import cell_keys, density_of, height_over

# Heights over the file's ground, in metres.
_SUNKEN, _ON_GROUND, _CLEAR, _CAR_ROOF, _SKY = -0.5, 0.1, 0.4, 2.3, 60
_NEIGHBOURS = 12


def taught_labels(cloud: Cloud, source: Source) -> np.ndarray:
    """One label for each point of a training file."""
    assert cloud.labels is not None
    xyz, codes, legend = cloud.xyz, cloud.labels, source.legend
    labels = legend.labels_of(codes)
    ground = xyz[labels == lb.GROUND]
    height = height_over(ground, xyz)

    vague, noise = np.isin(codes, list(legend.vague)), np.isin(codes, legend.noise)
    labels[vague & (height < _CLEAR)] = lb.NEAR_GROUND
    labels[vague & (height < _ON_GROUND)] = lb.GROUND
    labels[vague & (height < _SUNKEN)] = lb.UNLABELLED
    labels[noise & (height < 2 * _SUNKEN)] = lb.LOW_NOISE
    labels[noise & (height > _SKY)] = lb.HIGH_NOISE

    if source.hidden_water:  # Water returns few pulses.
        _, cell, counts = np.unique(cell_keys(xyz, 4), return_inverse=True, return_counts=True)
        sparse = counts[cell] < 0.4 * np.median(counts)
        labels[sparse & lb.is_any(labels, lb.GROUND, lb.NEAR_GROUND)] = lb.GROUND_OR_WATER
    labels[xyz[:, 2] < source.river_level] = lb.WATER

    by_a_wall = _within(xyz[:, :2], xyz[labels == lb.BUILDING, :2], 1)
    clutter = lb.is_any(labels, lb.MAN_MADE, lb.BUILDING_OR_OTHER)
    labels[clutter & (height < _CAR_ROOF) & ~by_a_wall] = lb.OTHER
    unsure = lb.is_any(labels, lb.PLANT_OR_OTHER, lb.STANDING, lb.ABOVE_GROUND)
    if unsure.sum() > _NEIGHBOURS:
        split = cloud.fields['number_of_returns'][unsure] > 1
        shapes = _Shapes(xyz[unsure], height[unsure], split, density_of(xyz))
        labels[unsure] = shapes.narrowed(labels[unsure], ground)
    return labels


def _within(points: np.ndarray, others: np.ndarray, reach: float) -> np.ndarray:
    return np.isfinite(cKDTree(others).query(points, distance_upper_bound=reach)[0])


class _Shapes:
    """Points above the ground, with the shape of each one's neighbourhood."""

    def __init__(
        self, xyz: np.ndarray, height: np.ndarray, split: np.ndarray, density: float
    ) -> None:
        self.xyz, self.height, self.spacing = xyz, height, density**-0.5
        self.distances, self.neighbours = cKDTree(xyz).query(xyz, _NEIGHBOURS)
        around = xyz[self.neighbours]
        around -= around.mean(axis=1, keepdims=True)
        variances = np.linalg.eigvalsh(around.transpose(0, 2, 1) @ around) / _NEIGHBOURS
        self.thickness, self.width, _ = np.sqrt(variances.clip(0)).T
        self.split = split  # Whether a point's pulse had several returns.

    def narrowed(self, labels: np.ndarray, ground: np.ndarray) -> np.ndarray:
        labels, split = labels.copy(), self._share(self.split)
        # Wires and poles are thin, or stand alone, and are never as low as a car.
        bulky = (self.width > 0.4 * self.spacing) & (self.distances[:, -1] < 4 * self.spacing + 0.5)
        bulky &= self.thickness > 0.2 * self.spacing
        labels[(labels == lb.ABOVE_GROUND) & (bulky | (self.height < _CAR_ROOF))] = lb.STANDING

        flat = (self.thickness < 0.06) & (self.width > 0.4 * self.spacing)
        flat &= (split < 0.3) & (self.height > _CAR_ROOF)
        flat &= lb.ALLOWS[labels, lb.BUILDING] & (self._share(flat) > 0.4)
        labels[flat] = lb.BUILDING_OR_OTHER
        # A lorry is too narrow to hide so much ground, and a yard full of buses is too low.
        hiding = flat & (self.height > 3.5)
        hiding[hiding] = ~_within(self.xyz[hiding, :2], ground[:, :2], 1.6 + self.spacing)
        hiding &= self._share(hiding) > 0.6
        roof = flat & _within(self.xyz, self.xyz[hiding], 5)
        # Ridges and eaves are not flat, but lie right beside what is.
        roof |= _within(self.xyz, self.xyz[roof], 2 * self.spacing) & (split < 0.4)
        labels[roof] = lb.BUILDING

        leafy = (self._share(bulky) > 0.6) & (self._share(split) > 0.12)
        crown = bulky & leafy & (self.height > _CAR_ROOF)
        crown &= ~_within(self.xyz, self.xyz[flat], 2 + self.spacing)
        labels[crown] = lb.VEGETATION
        # The twigs at a crown's rim are as thin as wires.
        rim = (self._share(crown) > 0.3) & ~_within(self.xyz, self.xyz[flat], 5)
        labels[rim & (self.height > _CAR_ROOF)] = lb.VEGETATION
        labels[self._cars()] = lb.OTHER
        return labels

    def _share(self, flags: np.ndarray) -> np.ndarray:
        return flags[self.neighbours].mean(axis=1)

    def _cars(self) -> np.ndarray:
        """Solid lumps of a car's size that stand alone."""
        point, rank = np.nonzero(self.distances < 2 * self.spacing)
        links = (np.ones(len(point)), (point, self.neighbours[point, rank]))
        _, lump = connected_components(coo_array(links, (len(self.xyz),) * 2), directed=False)
        counts = np.bincount(lump)

        def mean(values: np.ndarray) -> np.ndarray:
            return np.bincount(lump, values) / counts

        x, y = (values - mean(values)[lump] for values in self.xyz.T[:2])
        spread = np.array([[mean(x * x), mean(x * y)], [mean(x * y), mean(y * y)]]).T
        width, length = np.sqrt(12 * np.linalg.eigvalsh(spread).clip(0)).T  # Of an even rectangle.
        sized = (width > 1.3) & (width < 2.3) & (length > 3.4) & (length < 6.2)
        low = (mean(self.height > _CAR_ROOF) == 0) & (mean(self.height) > 0.9)
        return (sized & low & (counts >= 15) & (mean(self.split) < 0.25))[lump]
