"""Whether an ordinal model's slopes are the same at every cutpoint, as it assumes.

References
----------
Brant (1990), Assessing proportionality in the proportional odds model for ordinal logistic
regression, Biometrics 46(4).
"""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

from bayeslogit.analysis.arguments import check_fit, tail_of
from bayeslogit.analysis.checks.regression import on, regress
from bayeslogit.analysis.display import Layout, Shown
from bayeslogit.analysis.imputations import rubin
from bayeslogit.analysis.result import Result
from bayeslogit.analysis.subsets import block_of, in_memory
from bayeslogit.core.draws import Draws
from bayeslogit.core.families import family_named
from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array, Block
from bayeslogit.errors import DataError

PRIOR_SD = 30.0  # of a slope's departure for one sd of its column, in case a cutpoint is separated


@dataclass(frozen=True, eq=False, repr=False)
class ProportionalOdds(Shown):
    """The result of `proportional_odds`.

    Attributes
    ----------
    table
        By term and cutpoint: the `estimate`, `lower` and `upper` of a yes/no fit of whether the
        outcome is above it, and the ordinal fit's `common` slope.
    p_value, p_values
        Brant's test that the slopes are the same at every cutpoint: for all terms, and by term.
    note
        Says so if a subsample was used.
    """

    table: pd.DataFrame
    p_value: float
    p_values: pd.Series
    note: str | None

    def _layout(self) -> Layout:
        table = self.table["estimate"].unstack(sort=False).map("{:#.3g}".format)
        table["p"] = self.p_values.map("{:.3f}".format)
        key = "A small p means that a term's slope differs from one cutpoint to another."
        notes = tuple(filter(None, [key, self.note]))
        facts = [("All terms", f"p = {self.p_value:.3f}")]
        return Layout("Slopes of a yes/no fit at each cutpoint", facts, table, notes)


@progress("Checking the cutpoints")
def proportional_odds(
    fit: Result, *, prob: float = 0.95, rows: int | None = None
) -> ProportionalOdds:
    """Check an ordinal fit's common slopes against a yes/no fit at each cutpoint.

    Parameters
    ----------
    fit
        An ordinal fit that has its data, under any link.
    prob
        The coverage of the slopes' intervals.
    rows
        Use a subsample of this many rows. By default all are used, or 100,000 if they are on Dask.

    Returns
    -------
    ProportionalOdds
        With `table`, `p_value` and `p_values`.
    """
    check_fit(fit, "proportional_odds")
    if fit.outcome.kind != "ordinal":
        raise DataError('Only a fit with family="ordinal" assumes proportional odds.')
    if fit.pooled:  # the median p, as Eekhout and others (2017) advise for a test of several terms
        copies = [proportional_odds(copy, prob=prob, rows=rows) for copy in fit.imputations]
        return ProportionalOdds(
            rubin([copy.table for copy in copies], "estimate", tail_of(prob)),
            float(np.median([copy.p_value for copy in copies])),
            pd.concat([copy.p_values for copy in copies], axis=1).median(axis=1).rename("p_value"),
            copies[0].note,
        )
    data, note = in_memory(fit.require_data(), rows)
    block, terms, critical = block_of(data), list(fit.design.terms), -ndtri(tail_of(prob))
    cuts = np.unique(block.successes).astype(int)[:-1]
    if len(cuts) < 2 or not terms:
        raise DataError(
            "There is nothing to check: slopes can differ between cutpoints only with a predictor "
            "and three or more levels that have cases."
        )
    # Group effects stay at one draw. Their means lean towards the outcomes more than the true
    # effects do, and would bend the slopes.
    draws = fit.evaluator.draws
    point = Draws(draws.coef.mean(axis=1, keepdims=True), draws[-1:].effects)
    eta = replace(fit.evaluator, draws=point).eta(block)[cuts, :, 0]
    centred = block.x - np.average(block.x, axis=0, weights=block.cases)
    sds = np.sqrt(np.average(centred**2, axis=0, weights=block.cases))
    sds[sds == 0] = 1
    x = np.column_stack([np.ones(len(block)), -centred / sds])
    fits = [
        replace(on(block, x, offset), successes=(block.successes <= cut) * 1.0)
        for cut, offset in zip(cuts, eta, strict=True)
    ]
    departures, covariance = _jointly(fits, fit.outcome.link)
    common = point.coef[: len(terms), 0]
    slopes = (common + departures / sds).T.ravel()
    reach = critical * (np.sqrt(np.einsum("jaja->ja", covariance)) / sds).T.ravel()
    names = fit.draws.columns[len(terms) + cuts]
    table = {"estimate": slopes, "lower": slopes - reach, "upper": slopes + reach}
    index = pd.MultiIndex.from_product([terms, names], names=["term", "cutpoint"])
    each = [_test(departures[:, [a]], covariance[:, [a]][..., [a]]) for a in range(len(terms))]
    return ProportionalOdds(
        pd.DataFrame(table | {"common": common.repeat(len(cuts))}, index),
        _test(departures, covariance),
        pd.Series(each, pd.Index(terms, name="term"), name="p_value"),
        note,
    )


def _jointly(fits: list[Block], link: str) -> tuple[Array, Array]:
    """The slopes as cutpoints by terms, and their covariance, with those two axes twice."""
    family, coefs, chances, influences = family_named(link), [], [], []
    width = fits[0].x.shape[1]
    covariance = np.empty((len(fits), width, len(fits), width))
    for j, block in enumerate(fits):
        coef, covariance[j, :, j] = regress(block, link, PRIOR_SD)
        eta = family.predictor.forward(block, coef)
        # How much more an event pulls on eta than a non-event does. It is 1 under the logit link.
        pull = np.gradient(_log_odds(link, eta + np.array([[-1e-4], [1e-4]])), 2e-4, axis=0)[0]
        coefs.append(coef)
        chances.append(family.mean(eta))
        influences.append(block.x @ covariance[j, :, j] * pull[:, None])
    for j, k in combinations(range(len(fits)), 2):
        shared = fits[0].cases * (np.minimum(chances[j], chances[k]) - chances[j] * chances[k])
        covariance[j, :, k] = influences[j].T * shared @ influences[k]
        covariance[k, :, j] = covariance[j, :, k].T
    return np.array(coefs)[:, 1:], covariance[:, 1:, :, 1:]


def _log_odds(link: str, eta: Array) -> Array:
    family = family_named(link)
    chances = family.mean(eta.copy()), family.complement(eta)
    return np.asarray(np.subtract(*np.log(np.maximum(chances, 1e-300))))


def _test(slopes: Array, covariance: Array) -> float:
    """Wald's, of the differences from one cutpoint to the next."""
    gaps = np.diff(slopes, axis=0).ravel()
    variance = np.diff(np.diff(covariance, axis=0), axis=2).reshape(len(gaps), -1)
    return float(chdtrc(len(gaps), max(gaps @ np.linalg.solve(variance, gaps), 0)))
