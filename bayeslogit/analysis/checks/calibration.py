"""Whether predicted probabilities can be taken at their word, and how well they rank."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from bayeslogit.analysis.arguments import check_count, check_fit, tail_of
from bayeslogit.analysis.checks.pointwise import Pointwise, pointwise, single_trials
from bayeslogit.analysis.checks.units import Units
from bayeslogit.analysis.display import Layout, Shown, amount
from bayeslogit.analysis.distinct import distinct
from bayeslogit.analysis.evaluate import predictors
from bayeslogit.analysis.result import Result
from bayeslogit.analysis.subsets import block_of, in_memory
from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array, Block
from bayeslogit.data.dataset import held_out
from bayeslogit.errors import DataError


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Shown):
    """The result of `calibration`.

    Attributes
    ----------
    curve
        By group of similar predictions: their mean (`predicted`), the event rate (`observed`), its
        Wilson interval (`lower`, `upper`) and the number of `cases`.
    brier, brier_baseline
        The mean squared error of the predictions, and of the overall event rate used for everyone.
    auc
        The chance that an event is ranked above a non-event. NaN if either kind is absent.
    kind, auc_kind
        "leave-one-out" and "in-sample" for the fitted rows; both "held-out" for new ones.
    note
        Says so if a subsample was used.
    """

    curve: pd.DataFrame
    brier: float
    brier_baseline: float
    auc: float
    kind: str
    auc_kind: str
    note: str | None

    def _layout(self) -> Layout:
        baseline = f"{self.brier_baseline:.4g} for the event rate alone"
        facts = [
            ("Brier score", f"{self.brier:.4g} ({self.kind}), against {baseline}"),
            ("AUC", f"{self.auc:.3f} ({self.auc_kind})"),
        ]
        table = self.curve.map("{:#.3g}".format).assign(cases=self.curve["cases"].map(amount))
        notes = (self.note,) if self.note else ()
        return Layout(f"Calibration of {self.kind} predictions", facts, table, notes)


def calibration(
    fit: Result,
    new: object = None,
    *,
    bins: int = 10,
    prob: float = 0.95,
    rows: int | None = None,
    trials: object = None,
    weights: object = None,
    cluster: object = None,
    offset: object = None,
) -> Calibration:
    """Set predicted probabilities against what happened.

    Every trial is one case, so counts, frequency weights and repeated rows give the same result.
    Under other weights, or with clusters, the band is for each group's effective number of cases.

    Parameters
    ----------
    fit
        The fit to check.
    new
        Held-out rows with their outcomes. Without them, each fitted case is predicted from all the
        others. The AUC is then in-sample: pooled leave-one-out predictions would bias it badly.
    bins
        The most groups in the reliability curve, of about equal size.
    prob
        The coverage of the curve's band.
    rows
        Use a subsample of this many rows. By default all are used, or 100,000 if they are on Dask.
    trials, weights, cluster, offset
        For new rows that lack the fitted rows' own columns: a column's name, values, or one number.
        Whatever the fit was given is needed again. The weights are of the same kind as the fit's.

    Returns
    -------
    Calibration
        With `curve`, `brier` and `auc`.
    """
    check_fit(fit, "calibration")
    bins, tail = check_count(bins, "bins"), tail_of(prob)
    beside = {"trials": trials, "weights": weights, "cluster": cluster, "offset": offset}
    if new is None:
        if given := [name for name, values in beside.items() if values is not None]:
            raise DataError(f"{given[0]}= goes with new rows. The fitted rows keep their own.")
        done = pointwise(fit, rows)
        block, note, kinds = done.trials[0], done.note, ("leave-one-out", "in-sample")
        predicted, fitted, order = _left_out(done)
        units = done.trial_units
    else:
        data, note = in_memory(held_out(fit.design, fit.outcome, new, **beside), rows)
        (block, source), kinds = single_trials(block_of(data)), ("held-out", "held-out")
        units = Units.of(data, block.weights, source)
        first, place = distinct(predictors(block))  # so that rounding cannot break their ties
        with progress("Predicting", len(first), " rows") as bar:
            predicted = fitted = order = fit.evaluator.mean_chance(block[first], bar)[place]
    events, cases = block.events, block.cases
    rate = events.sum() / cases.sum()
    brier = (events @ (1 - predicted) ** 2 + (cases - events) @ predicted**2) / cases.sum()
    curve = _reliability(block, units, predicted, equal_groups(order, cases, bins), tail)
    return Calibration(curve, brier, rate * (1 - rate), _auc(block, fitted), *kinds, note)


def equal_groups(values: Array, cases: Array, bins: int) -> Array:
    """Number groups of about equally many cases from 0, by rising value. Ties stay together."""
    _, place = np.unique(values, return_inverse=True)
    sizes = np.bincount(place, cases)
    if len(sizes) <= bins:
        return place
    groups = ((np.cumsum(sizes) - sizes / 2) * bins / sizes.sum()).astype(int)
    return np.unique(groups, return_inverse=True)[1][place]


def _left_out(done: Pointwise) -> tuple[Array, Array, Array]:
    """Each trial's leave-one-out and in-sample predictions, and the value to group it by.

    Among rows with the same predictors, leaving out an event lowers the prediction. Grouping by it
    would part their events from their non-events, so they are grouped by their common mean.
    """
    block = done.trials[0]
    predicted, fitted = (
        np.where(block.successes > 0, np.exp(log_density), -np.expm1(log_density)).clip(0, 1)
        for log_density in done.by_trial[:, :2].T
    )
    first, place = distinct(predictors(block))
    common = np.bincount(place, block.cases * predicted) / np.bincount(place, block.cases)
    return predicted, fitted[first][place], common[place]


def _reliability(
    block: Block, units: Units, predicted: Array, groups: Array, tail: float
) -> pd.DataFrame:
    cases = np.bincount(groups, block.cases)
    observed = np.bincount(groups, block.events) / cases
    pull = NormalDist().inv_cdf(tail) ** 2 / cases
    if not units.plain:
        members = (groups == group for group in range(len(cases)))
        pull = np.array([_pull(units[m], block.successes[m], tail) for m in members])
    centre = (observed + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * observed * (1 - observed) + pull**2 / 4) / (1 + pull)
    table = {
        "predicted": np.bincount(groups, block.cases * predicted) / cases,
        "observed": observed,
        "lower": np.where(observed > 0, centre - reach, 0),
        "upper": np.where(observed < 1, centre + reach, 1),
        "cases": cases,
    }
    return pd.DataFrame(table, index=pd.RangeIndex(1, len(cases) + 1, name="group"))


def _pull(units: Units, outcomes: Array, tail: float) -> float:
    """Wilson's z^2 / n, with a t for z and the effective number of cases for n."""
    from scipy.special import stdtrit

    total = units.weights.sum()
    rate = units.weights @ outcomes / total
    if rate * (1 - rate) > 1e-12 and units.count > 1:
        variance = max(units.variance(outcomes), units.unclustered_variance(outcomes))
        size = total**2 * rate * (1 - rate) / max(variance, 1e-300)
        size = min(size, max(total, len(outcomes)))
    else:  # the outcomes show no spread, so each unit counts as one case
        size = total**2 / np.sum(np.bincount(units.cluster, units.weights) ** 2)
    return float(stdtrit(max(units.count - 1, 1), tail) ** 2 / size)


def _auc(block: Block, scores: Array) -> float:
    _, place = np.unique(scores, return_inverse=True)
    events, others = (np.bincount(place, n) for n in (block.events, block.cases - block.events))
    pairs = events.sum() * others.sum()
    return float(events @ (np.cumsum(others) - others / 2) / pairs) if pairs else np.nan
