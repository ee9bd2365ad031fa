"""Whether acting on the predictions does more good than harm.

References
----------
Vickers and Elkin (2006), Decision curve analysis, Medical Decision Making 26(6).
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayeslogit.analysis.arguments import check_fit, check_probability, tail_of
from bayeslogit.analysis.checks.forecasts import Forecasts, forecasts
from bayeslogit.analysis.imputations import rubin
from bayeslogit.analysis.result import Result
from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array
from bayeslogit.errors import DataError, listed

THRESHOLDS = np.arange(1, 100) / 100


@progress("Weighing decisions")
def decision_curve(
    fit: Result,
    new: object = None,
    *,
    thresholds: float | Sequence[float] | None = None,
    event: object = None,
    prob: float = 0.95,
    rows: int | None = None,
    groups: str = "own",
    trials: object = None,
    weights: object = None,
    cluster: object = None,
    offset: object = None,
) -> pd.DataFrame:
    """The net benefit of treating the cases whose predicted risk is at or above a threshold.

    It is the share of cases that are treated and have the event, less the share that are treated
    needlessly times the threshold's odds. Treating nobody has a net benefit of zero.

    Parameters
    ----------
    fit, new, rows, groups, trials, weights, cluster, offset
        As in `calibration`. Without `new`, each fitted case is predicted from all the others.
    thresholds
        The risks at which treatment is worth while. By default, 0.01 to 0.99.
    event
        For an outcome with several levels: the level, or the levels, that call for treatment.
    prob
        The coverage of the interval, which is for the sampling of the rows.

    Returns
    -------
    DataFrame
        By threshold: `net_benefit`, `lower`, `upper`, and `treat_all`, that of treating everyone.
    """
    check_fit(fit, "decision_curve")
    if fit.outcome.strata is not None:
        raise DataError(
            "Matched sets give no absolute risks, so no threshold of risk applies to them. Fit a "
            "cohort without strata= for a decision curve."
        )
    asked = np.ravel(np.array(THRESHOLDS if thresholds is None else thresholds, object))
    cuts = np.unique([check_probability(cut, "A threshold") for cut in asked])
    if not len(cuts):
        raise DataError("thresholds= is empty. Give some risks, such as [0.1, 0.2].")
    levels, tail = _levels(fit, event), tail_of(prob)
    beside = {"trials": trials, "weights": weights, "cluster": cluster, "offset": offset}
    found = (
        forecasts(f, new, rows, groups, beside) for f in (fit.copies if new is None else [fit])
    )
    return rubin([_curve(each, levels, cuts, tail) for each in found], "net_benefit", tail)


def _curve(found: Forecasts, levels: list[int], cuts: Array, tail: float) -> pd.DataFrame:
    risks, outcomes = (values[levels].sum(axis=0) for values in (found.predicted, found.outcomes))
    # Trials between the same two thresholds, and with the same outcome, count alike at every one.
    units, cells = found.units.merged(2 * np.searchsorted(cuts, risks, "right") + (outcomes > 0))
    (passed, is_event), total, table = np.divmod(cells, 2), units.weights.sum(), []
    critical = found.units.critical(tail)
    for place, cut in enumerate(cuts):
        if_treated = np.where(is_event, 1, -cut / (1 - cut)) / total
        gains = if_treated * (passed > place)
        benefit, reach = units.weights @ gains, critical * np.sqrt(units.variance(gains))
        table.append([benefit, benefit - reach, benefit + reach, units.weights @ if_treated])
    columns = ["net_benefit", "lower", "upper", "treat_all"]
    curve = pd.DataFrame(table, pd.Index(cuts, name="threshold"), columns)
    curve.attrs = {"kind": found.kind, "note": found.note}
    return curve


def _levels(fit: Result, event: object) -> list[int]:
    """The rows of the forecasts that make up the event."""
    names = list(map(str, fit.outcome.levels))
    if not names:
        if event is not None:
            raise DataError(f"The fit's event is already {fit.outcome.event}. Leave out event=.")
        return [0]
    asked = set(map(str, np.ravel(np.array([] if event is None else event, object))))
    if not asked or not asked < set(names):
        raise DataError(
            "A decision is about one event, so say with event= which of the levels call for "
            f"treatment: one or more of {listed(names)}, but not all; got {event!r}."
        )
    return [place for place, name in enumerate(names) if name in asked]
