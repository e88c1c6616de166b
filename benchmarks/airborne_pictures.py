"""Plans and sections of the places where a model is most wrong."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from cfsa_seg.airborne import labels as lb
from cfsa_seg.airborne.surface import cell_keys, density_of

# One for each class, then one for points whose class is not known.
COLOURS = np.array(
    ['orange', 'tan', 'green', 'red', 'magenta', 'blue', 'cyan', 'navy', 'purple', 'pink', 'silver']
)


def draw_worst(
    path: Path, xyz: np.ndarray, labels: np.ndarray, classes: np.ndarray, wrong: np.ndarray
) -> None:
    """The whole plan, then a row for each of the three squares with the most errors."""
    xyz = xyz - xyz.min(axis=0)
    spacing = density_of(xyz) ** -0.5
    side = np.clip(100 * spacing, 30, 150)
    truth, predicted = COLOURS[labels.clip(0, len(lb.CODES))], COLOURS[classes]
    figure = Figure(figsize=(14, 11), layout='constrained')
    rows = figure.subplots(4, 4, width_ratios=[1, 1, 2, 2])

    some = np.argsort(xyz[:, 2])[:: 1 + len(xyz) // 40_000]
    marked = np.where(wrong, 'black', 'silver')
    panels = {'truth': truth[some], 'predicted': predicted[some], 'wrong': marked[some]}
    for axes, (title, colours) in zip(rows[0], panels.items()):
        axes.scatter(*xyz[some, :2].T, c=colours, s=2, linewidths=0)
        axes.set(title=title, aspect='equal')
    names = [*lb.NAMES, 'not known']
    rows[0, 3].legend(handles=[Patch(color=c, label=n) for c, n in zip(COLOURS, names)], ncols=2)
    rows[0, 3].axis('off')

    keys = cell_keys(xyz, side)
    squares, errors = np.unique(keys[wrong], return_counts=True)
    for row, square in zip(rows[1:], squares[np.argsort(-errors)]):
        faulty = xyz[wrong & (keys == square)]
        centre = faulty[np.argsort(faulty[:, 1])[len(faulty) // 2]]
        near = np.flatnonzero((np.abs(xyz - centre)[:, :2] < 0.7 * side).all(axis=1))
        near = near[np.argsort(xyz[near, 2])]
        cut = near[np.abs(xyz[near, 1] - centre[1]) < max(1, 2 * spacing)]
        for plan, section, colours in ((row[0], row[2], truth), (row[1], row[3], predicted)):
            plan.scatter(*xyz[near, :2].T, c=colours[near], s=2, linewidths=0)
            plan.axhline(centre[1], color='black', linewidth=0.5)
            section.scatter(xyz[cut, 0], xyz[cut, 2], c=colours[cut], s=5, linewidths=0)
        row[2].set_title('truth')
        row[3].set_title(f'predicted: {len(faulty)} wrong in this square')
    for axes in rows[1 + len(squares) :].flat:
        axes.axis('off')
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=90)
