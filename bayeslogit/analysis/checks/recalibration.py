"""The outcomes, regressed on the log odds that were predicted for them.

References
----------
Van Calster and others (2016), A calibration hierarchy for risk models was defined, Journal of
Clinical Epidemiology 74.
"""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from bayeslogit.analysis.checks.regression import logistic, on
from bayeslogit.analysis.checks.units import Units
from bayeslogit.core.rows import Array, Block

MEASURE = ["estimate", "lower", "upper"]
KNOTS = (0.05, 0.35, 0.65, 0.95)  # Harrell's quantiles for a restricted cubic spline
SPLINE_SD = 10.0  # of the curve's distance from the diagonal, which keeps it finite
GRID = 50
STEPS = 2**15  # across the range of the log odds, to which those of many rows are rounded


def log_odds(chances: Array) -> Array:
    return np.asarray(logit(chances.clip(1e-15, 1 - 1e-15)))


def undefined() -> pd.Series:
    return pd.Series(np.nan, MEASURE)


def slope(block: Block, units: Units, eta: Array, tail: float) -> pd.Series:
    """Of the outcomes on `eta`. There is none unless events and non-events overlap."""
    events, others = eta[block.successes > 0], eta[block.successes == 0]
    if not (events.min() < others.max() and others.min() < events.max()):
        return undefined()
    block, units, eta = _condensed(block, units, eta)
    sd = eta.std()
    x = np.array([np.ones(len(eta)), (eta - eta.mean()) / sd]).T
    coef, covariance = logistic(on(block, x), units)
    return _measure(coef[1], covariance[1, 1], units, tail) / sd


def intercept(block: Block, units: Units, eta: Array, tail: float) -> pd.Series:
    """Calibration in the large: the intercept with the slope held at one."""
    block, units, eta = _condensed(block, units, eta)
    coef, covariance = logistic(on(block, np.ones((len(eta), 1)), eta), units)
    return _measure(coef[0], covariance[0, 0], units, tail)


def observed_expected(block: Block, units: Units, predicted: Array, tail: float) -> pd.Series:
    """The interval is on the log scale, with the expected events taken as fixed."""
    observed, expected = block.events.sum(), block.cases @ predicted
    variance = units.variance(block.successes) / observed**2
    return np.exp(_measure(np.log(observed / max(expected, 1e-300)), variance, units, tail))


def smooth(block: Block, units: Units, eta: Array, tail: float) -> pd.DataFrame:
    """The event rate as a restricted cubic spline in `eta`, over the middle 99% of the cases."""
    block, units, eta = _condensed(block, units, eta)
    shares = (0.005, *KNOTS, 0.995)
    low, *knots, high = np.quantile(eta, shares, weights=block.cases, method="inverted_cdf")
    if len(places := np.unique(knots)) < 2:
        places = np.unique([low, high])
    if len(places) < 2:
        return no_curve()
    grid = np.linspace(low, high, GRID)
    coef, covariance = logistic(on(block, _spline(places, eta), eta), units, SPLINE_SD)
    basis = _spline(places, grid)
    fitted, variance = grid + basis @ coef, np.vecdot(basis @ covariance, basis)
    reach = units.critical(tail) * np.sqrt(variance.clip(0))
    curves = np.column_stack([grid, fitted, fitted - reach, fitted + reach])
    return pd.DataFrame(expit(curves), columns=no_curve().columns)


def no_curve() -> pd.DataFrame:
    return pd.DataFrame(columns=["predicted", "observed", "lower", "upper"], dtype=float)


def _condensed(block: Block, units: Units, eta: Array) -> tuple[Block, Units, Array]:
    """Very many independent trials as far fewer weighted ones. No estimate's fourth digit moves."""
    if not units.plain or len(eta) < 4 * STEPS:
        return block, units, eta
    low, step = eta.min(), np.ptp(eta) / STEPS or 1.0
    units, kinds = units.merged((2 * np.rint((eta - low) / step) + block.successes).astype(int))
    rounded = low + kinds // 2 * step
    return Block(rounded[:, None], kinds % 2 * 1.0, weights=units.weights), units, rounded


def _spline(knots: Array, x: Array) -> Array:
    """A column for each knot, which is one there and zero at the others, and linear outside."""
    from scipy.interpolate import CubicSpline

    cubic = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    inside = x.clip(knots[0], knots[-1])
    basis, outside = cubic(inside), np.flatnonzero(x != inside)
    basis[outside] += cubic(inside[outside], 1) * (x - inside)[outside, None]
    return np.asarray(basis)


def _measure(estimate: float, variance: float, units: Units, tail: float) -> pd.Series:
    reach = units.critical(tail) * np.sqrt(variance)
    return pd.Series([estimate, estimate - reach, estimate + reach], MEASURE)
