"""Transforms that learn from the training rows: `center`, `scale` and `poly`.

Each part of the data gives a small summary, and the summaries together give the state. Rows count
as often as their trials and weights say, so that counts and repeated rows give the same columns.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from bayeslogit.core.rows import Array
from bayeslogit.data.limits import MAX_DEGREE
from bayeslogit.errors import DataError


class Transform(Protocol):
    """A function of one column, with a state that JSON can hold."""

    @property
    def names(self) -> Sequence[int]:
        """The labels of its columns; none if it gives a plain vector."""

    def summarise(self, x: Array, cases: Array | None, in_memory: bool) -> Any:
        """What one non-empty part of the data has to say."""

    def learn(self, summaries: list[Any]) -> Any:
        """The state that all the parts give."""

    def apply(self, x: Array, state: Any) -> Array:
        """A vector, or an array with a row for each of `names`."""


@dataclass(frozen=True)
class Scale:
    """Subtract a centre and divide by a spread; `True` means the data's own."""

    text: str
    center: bool | float
    scale: bool | float
    ddof: float
    names: Sequence[int] = ()

    def summarise(self, x: Array, cases: Array | None, in_memory: bool) -> Any:
        return *_quadrature(x, cases, 1), len(x)

    def learn(self, summaries: list[Any]) -> dict[str, float]:
        nodes, weights = _pooled(summaries)
        total, rows = weights.sum(), sum(summary[2] for summary in summaries)
        centre = _mean(nodes, weights / total) if self.center is True else float(self.center)
        if self.scale is not True:
            return {"centre": centre, "scale": float(self.scale) or 1.0}
        if not (spread := math.hypot(*(np.sqrt(weights) * (nodes - centre)))) or rows <= self.ddof:
            raise DataError(f"{self.text} is undefined, as its column is constant. Leave it out.")
        freedom = total - self.ddof * min(1, total / rows)
        return {"centre": centre, "scale": spread / math.sqrt(freedom)}

    def apply(self, x: Array, state: dict[str, float]) -> Array:
        return (x - state["centre"]) / state["scale"]


@dataclass(frozen=True)
class Polynomial:
    """Orthonormal polynomials as in R, or plain powers."""

    text: str
    degree: int
    raw: bool

    @property
    def names(self) -> Sequence[int]:
        return range(self.degree) if self.raw else range(1, self.degree + 1)  # as formulaic does

    def summarise(self, x: Array, cases: Array | None, in_memory: bool) -> Any:
        return None if self.raw else _quadrature(x, cases, self.degree)

    def learn(self, summaries: list[Any]) -> Any:
        if self.raw:
            return {}
        nodes, weights = _pooled(summaries)
        centres, norms = _recurrence(nodes, weights, self.degree)
        if len(norms) < self.degree:
            raise DataError(
                f"{self.text} needs more than {self.degree} distinct values, and the data have "
                f"{len(centres)}. Lower the degree."
            )
        return {"centres": centres[:-1], "norms": [float(np.sqrt(weights.sum())), *norms]}

    def apply(self, x: Array, state: Any) -> Array:
        if self.raw:
            return np.array([x**power for power in range(1, self.degree + 1)])
        centres, norms = state["centres"], state["norms"]
        basis: list[Any] = [0.0, 1 / norms[0]]
        for k in range(self.degree):
            basis.append(((x - centres[k]) * basis[-1] - norms[k] * basis[-2]) / norms[k + 1])
        return np.array(basis[2:])


def _mean(x: Array, shares: Array) -> float:
    """A weighted mean that is exact for a constant."""
    return float(x[0] + shares @ (x - x[0]))


def _recurrence(x: Array, weights: Array, degree: int) -> tuple[list[float], list[float]]:
    """The three-term recurrence of the data's orthonormal polynomials (Lanczos's method).

    It ends early where there are too few distinct values for another polynomial.
    """
    shares = weights / weights.sum()
    origin = _mean(x, shares)
    x = x - origin
    earlier, current = np.zeros(1), np.sqrt(shares)
    centres, norms = [0.0], [0.0]
    while len(centres) <= degree:
        following = (x - centres[-1]) * current - norms[-1] * earlier
        norm = float(np.sqrt(following @ following))
        if norm <= 1e-9 * max(norms):
            break
        earlier, current = current, following / norm
        centres.append(float((x * current) @ current))
        norms.append(norm)
    return [origin + centre for centre in centres], norms[1:]


def _quadrature(x: Array, cases: Array | None, degree: int) -> tuple[Array, Array]:
    """Gaussian quadrature for the data: a few points and weights that stand in for all the rows.

    Any polynomial of up to twice the `degree` has the same weighted sum over these points as over
    the rows. So a Dask partition need send back nothing else.
    """
    weights = np.ones(len(x)) if cases is None else cases
    with np.errstate(all="ignore"):
        centres, norms = _recurrence(x, weights, degree)
    if not np.isfinite([*centres, *norms]).all():
        raise DataError(f"Values as large as {np.abs(x).max():.3g} overflow. Use a larger unit.")
    nodes, vectors = np.linalg.eigh(np.diag(np.subtract(centres, centres[0])) + np.diag(norms, -1))
    return nodes + centres[0], weights.sum() * vectors[0] ** 2


def _pooled(summaries: list[Any]) -> tuple[Array, Array]:
    return np.concatenate([s[0] for s in summaries]), np.concatenate([s[1] for s in summaries])


def whole_number(text: str, option: str, value: Any, low: int, high: int) -> int:
    """An option that must be a whole number within limits."""
    if type(value) is not int or not low <= value <= high:
        raise DataError(f"In {text}, {option} must be a whole number from {low} to {high:,}.")
    return value


def _scale(text: str, center: Any = True, scale: Any = True, ddof: Any = 1) -> Scale:
    if not all(isinstance(option, int | float) for option in (center, scale, ddof)):
        raise DataError(f"In {text}, the options must be numbers, True or False.")
    return Scale(text, center, scale, ddof)


def _poly(text: str, degree: Any = 1, raw: Any = False) -> Polynomial:
    return Polynomial(text, whole_number(text, "the degree", degree, 1, MAX_DEGREE), bool(raw))


TRANSFORMS: dict[str, Callable[..., Transform]] = {
    "center": lambda text: _scale(text, scale=False),
    "scale": _scale,
    "standardize": lambda text, center=True, rescale=True, ddof=0: _scale(
        text, center, rescale, ddof
    ),
    "poly": _poly,
}
