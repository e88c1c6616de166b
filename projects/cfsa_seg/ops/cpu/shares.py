"""Kernels that average what crops say, and decide from it."""

import numpy as np

from .threads import kernel


@kernel
def add_votes(sums: np.ndarray, rows: np.ndarray, votes: np.ndarray, weights: np.ndarray) -> None:
    """Add weighted votes to some `rows` of `sums`, and their weights to its last column."""
    for i, row in enumerate(rows):
        for column in range(votes.shape[1]):
            sums[row, column] += weights[i] * votes[i, column]
        sums[row, -1] += weights[i]


@kernel
def most_likely(shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's first largest row and its value, which is NaN if any is not finite."""
    classes, count = shares.shape
    labels, best = np.zeros(count, np.int32), shares[0].copy()
    check = np.zeros_like(best)
    for label in range(classes):
        for i in range(count):
            labels[i] = label if shares[label, i] > best[i] else labels[i]
            best[i] = shares[label, i] if shares[label, i] > best[i] else best[i]
            check[i] += shares[label, i] - shares[label, i]
    return labels, best + check
