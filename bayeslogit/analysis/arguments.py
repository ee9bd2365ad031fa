"""Check the arguments that the analyses share."""

from numbers import Real

import numpy as np

from bayeslogit.analysis.result import Result
from bayeslogit.errors import DataError

FEWEST_DRAWS = 100


def check_fit(fit: object, call: str, draws: int = 1) -> None:
    """Refuse anything but a fit with that many draws. A model is the usual slip."""
    if not isinstance(fit, Result):
        hint = " Give the estimator's fit_." if hasattr(fit, "fit_") else ""
        raise DataError(
            f"{call} takes the result of model.fit(), not a {type(fit).__name__}.{hint}"
        )
    if len(fit.draws) < draws:
        raise DataError(f"{len(fit.draws)} draws are too few for {call}. Fit with draws=4000.")


def tail_of(prob: float) -> float:
    """The probability on each side of an equal-tailed interval."""
    return (1 - check_probability(prob, "prob")) / 2


def check_probability(value: float, name: str) -> float:
    """Refuse anything but a number strictly between zero and one."""
    if not (isinstance(value, Real) and 0 < value < 1):
        raise DataError(f"{name} must lie between 0 and 1, as 0.95 does for 95%; got {value!r}.")
    return float(value)


def check_count(value: int, name: str, least: int = 1) -> int:
    """Refuse anything but a whole number from `least` up."""
    if not isinstance(value, int | np.integer) or value < least:
        raise DataError(f"{name} must be a whole number, {least} or more; got {value!r}.")
    return int(value)
