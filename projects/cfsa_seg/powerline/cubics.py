"""The loops of `tracks`: a curve that is a cubic to the side and a cubic in height.

`coefficients` are (2, 4), and their `covariance` is (2, 4, 4).
"""

import numpy as np

from ..compiling import kernel

UNIT = 100.0  # Of s, which keeps the terms alike in size.


@kernel
def sums(local: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two sides, (4, 4) and (2, 4), of the equations of least squares."""
    squares, products = np.zeros((4, 4)), np.zeros((2, 4))
    for i in range(len(local)):
        s = local[i, 0] / UNIT
        basis = (1.0, s, s * s, s * s * s)
        for row in range(4):
            products[0, row] += basis[row] * local[i, 1]
            products[1, row] += basis[row] * local[i, 2]
            for column in range(4):
                squares[row, column] += basis[row] * basis[column]
    return squares, products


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
