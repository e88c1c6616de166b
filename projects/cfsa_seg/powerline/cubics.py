"""The loops of `tracks`: a curve that is a cubic to the side and a cubic in height.

`coefficients` are (2, 4), and their `covariance` is (2, 4, 4).
"""

import numpy as np

from ..compiling import kernel

UNIT = 100.0  # Of s, which keeps the terms alike in size.


@kernel
def to_local(
    xyz: np.ndarray, indices: np.ndarray, origin: np.ndarray, way: np.ndarray
) -> np.ndarray:
    """Some of the points, in a frame that looks along `way`."""
    local = np.empty((len(indices), 3))
    for i, index in enumerate(indices):
        x, y = xyz[index, 0] - origin[0], xyz[index, 1] - origin[1]
        local[i, 0], local[i, 1] = x * way[0] + y * way[1], y * way[0] - x * way[1]
        local[i, 2] = xyz[index, 2] - origin[2]
    return local


@kernel
def fit(
    local: np.ndarray, tolerance: np.ndarray, mean: np.ndarray, doubt: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients and their covariance, by least squares with a prior."""
    powers, products = np.zeros(7), np.zeros((2, 4))
    for i in range(len(local)):
        term = 1.0
        for power in range(7):
            powers[power] += term
            if power < 4:
                products[0, power] += term * local[i, 1]
                products[1, power] += term * local[i, 2]
            term *= local[i, 0] / UNIT
    coefficients, covariance = np.zeros((2, 4)), np.empty((2, 4, 4))
    for axis in range(2):
        weight, matrix = (3 / tolerance[axis]) ** 2, covariance[axis]
        for row in range(4):
            for column in range(4):
                matrix[row, column] = weight * powers[row + column]
            matrix[row, row] += doubt[axis, row] ** -2
        _invert(matrix)
        for column in range(4):
            evidence = (
                weight * products[axis, column] + mean[axis, column] / doubt[axis, column] ** 2
            )
            for row in range(4):
                coefficients[axis, row] += matrix[row, column] * evidence
    return coefficients, covariance


@kernel
def _invert(matrix: np.ndarray) -> None:
    """In place, by Gauss and Jordan. It is positive definite, so needs no pivoting."""
    size = len(matrix)
    for k in range(size):
        pivot, matrix[k, k] = matrix[k, k], 1.0
        for column in range(size):
            matrix[k, column] /= pivot
        for row in range(size):
            if row != k:
                factor, matrix[row, k] = matrix[row, k], 0.0
                for column in range(size):
                    matrix[row, column] -= factor * matrix[k, column]


@kernel
def residuals(coefficients: np.ndarray, local: np.ndarray) -> np.ndarray:
    """To the left of the curve and above it (N, 2)."""
    found = np.empty((len(local), 2))
    for i in range(len(local)):
        t = local[i, 0] / UNIT
        for axis in range(2):
            a, b, c, d = (
                coefficients[axis, 0],
                coefficients[axis, 1],
                coefficients[axis, 2],
                coefficients[axis, 3],
            )
            found[i, axis] = local[i, axis + 1] - (a + t * (b + t * (c + t * d)))
    return found


@kernel
def points(coefficients: np.ndarray, s: np.ndarray) -> np.ndarray:
    """Along, left and up (N, 3)."""
    local = np.empty((len(s), 3))
    for i in range(len(s)):
        local[i, 0], t = s[i], s[i] / UNIT
        for axis in range(2):
            terms = coefficients[axis]
            local[i, axis + 1] = terms[0] + t * (terms[1] + t * (terms[2] + t * terms[3]))
    return local


@kernel
def errors(covariance: np.ndarray, s: np.ndarray) -> np.ndarray:
    """The standard error of the curve itself, sideways and in height (2, N)."""
    found = np.empty((2, len(s)))
    for i in range(len(s)):
        t = s[i] / UNIT
        basis = (1.0, t, t * t, t * t * t)
        for axis in range(2):
            variance = 0.0
            for row in range(4):
                for column in range(4):
                    variance += basis[row] * covariance[axis, row, column] * basis[column]
            found[axis, i] = np.sqrt(abs(variance))
    return found
