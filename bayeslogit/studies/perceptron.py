"""Rosenblatt's perceptron, the classifier that logistic regression is compared with."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

PASSES = 30


@dataclass(frozen=True)
class Line:
    """The decision line ``normal @ point + intercept = 0``, with class 1 on its positive side."""

    normal: NDArray[np.float64]
    intercept: float

    def score(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        return points @ self.normal + self.intercept

    def error(self, points: NDArray[np.float64], labels: NDArray[np.int_]) -> float:
        """The share of points that are on the wrong side, or on the line itself."""
        return float(np.mean((2 * labels - 1) * self.score(points) <= 0))


def perceptron(points: NDArray[np.float64], labels: NDArray[np.int_], passes: int = PASSES) -> Line:
    """Go through the rows in order, and add each misjudged one to the weights, with its sign."""
    constant = points.mean()  # puts the constant feature on the scale of the others
    features = np.column_stack([points, np.full(len(points), constant)])
    signed = (2 * labels - 1)[:, None] * features
    weights = np.zeros(features.shape[1])
    for _ in range(passes):
        for row in signed:
            if row @ weights <= 0:
                weights += row
    return Line(weights[:-1], float(weights[-1] * constant))
