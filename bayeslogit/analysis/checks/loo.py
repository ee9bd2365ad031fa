"""How well a fit predicts rows that it has not seen, by leave-one-out cross-validation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayeslogit.analysis.arguments import check_fit
from bayeslogit.analysis.checks.pointwise import pointwise
from bayeslogit.analysis.display import Layout, Shown, amount, plural
from bayeslogit.analysis.result import Result
from bayeslogit.analysis.subsets import positions
from bayeslogit.errors import DataError


@dataclass(frozen=True, eq=False, repr=False)
class Loo(Shown):
    """The result of `loo`.

    Attributes
    ----------
    elpd, se
        The expected log predictive density, and its standard error. Higher is better.
    p
        The effective number of parameters.
    elpd_i, p_i, pareto_k
        By row, for one copy of it. A k of NaN marks a row whose likelihood is too flat to need one.
    copies
        By row: how many times it counts in the totals.
    good_k
        The Pareto k above which a row's estimate cannot be trusted.
    note
        Says so if a subsample was used.
    """

    elpd: float
    se: float
    p: float
    elpd_i: pd.Series
    p_i: pd.Series
    pareto_k: pd.Series
    copies: pd.Series
    good_k: float
    note: str | None

    @property
    def unreliable(self) -> int:
        """The number of rows whose Pareto k is above `good_k`."""
        return int((self.pareto_k > self.good_k).sum())

    def _layout(self) -> Layout:
        above = f"above {self.good_k:.2f} in {plural(self.unreliable, 'row')}"
        facts = [
            ("elpd", f"{self.elpd:,.1f} (standard error {self.se:,.1f})"),
            ("Effective parameters", f"{self.p:,.1f}"),
            ("Observations", amount(self.copies.sum())),
            ("Pareto k", above if self.unreliable else f"at most {self.good_k:.2f} in every row"),
        ]
        caution = "Those rows sway the fit so much that their part of the elpd is unreliable."
        notes = filter(None, [caution if self.unreliable else None, self.note])
        return Layout("Leave-one-out cross-validation (PSIS)", facts, None, tuple(notes))


def loo(fit: Result, *, leave_out: str = "row", rows: int | None = None) -> Loo:
    """Estimate how well a fit predicts new rows, by Pareto-smoothed leave-one-out.

    Parameters
    ----------
    fit
        A fit that has its data.
    leave_out
        For counts: "row" leaves out a row with all its trials, as ArviZ does. "trial" leaves out
        one trial, which gives the result for the same data with a row a trial. Either way, a
        frequency weight stands for repeated rows, of which one is left out. A row with a power
        weight is left out whole. For a design-based fit the elpd is that of the population, for
        new clusters, and its standard error allows for the weights and clusters.
    rows
        Use a subsample of this many rows, and scale the totals up. By default all rows are used,
        or 100,000 if they are on Dask.

    Returns
    -------
    Loo
        With `elpd`, `se`, `p` and, by row, `pareto_k`.
    """
    check_fit(fit, "loo")
    if leave_out not in ("row", "trial"):
        raise DataError(f"leave_out must be 'row' or 'trial'; got {leave_out!r}.")
    done = pointwise(fit, rows)
    units = done.trial_units if leave_out == "trial" else done.units
    index = done.frame.index[units.row] if leave_out == "trial" else done.frame.index
    elpd, density, k = (done.by_trial if leave_out == "trial" else done.by_row).T
    growth = fit.require_data().tally.rows / done.data.tally.rows
    copies = growth * units.weights
    note = done.note and (
        f"{done.note} The totals are scaled up, which leaves a further error of about "
        f"{np.std(copies * elpd) * np.sqrt(len(elpd) * (1 - 1 / growth)):,.0f} in the elpd."
    )
    by_row = {"elpd_i": elpd, "p_i": density - elpd, "pareto_k": k, "copies": copies}
    return Loo(
        elpd=float(copies @ elpd),
        se=units.standard_error(elpd, growth),
        p=float(copies @ (density - elpd)),
        good_k=min(1 - 1 / np.log10(len(fit.draws)), 0.7),
        note=note,
        **{name: pd.Series(values, index, name=name) for name, values in by_row.items()},
    )


def influential(fit: Result, rows: int | None = None) -> pd.DataFrame:
    """The rows that sway the fit most, worst first, with `pareto_k` and `p_loo` beside them.

    Leaving out a row moves some combination of the coefficients by about the root of its `p_loo`,
    in posterior sds. A row is listed if that exceeds one, or if it is not negligible and its
    Pareto k is too high to tell. `attrs["positions"]` says where each stands among all the fitted
    rows, from zero.
    """
    result, done = loo(fit, rows=rows), pointwise(fit, rows)
    k, p, units = result.pareto_k.to_numpy(), result.p_i.to_numpy(), done.units
    if fit.outcome.weighting == "power":  # the whole row moves the fit by its weight
        p = p * units.weights
    elif fit.design_based:  # and the sandwich has widened both the draws and the sds
        weights = 1 if units.frequencies else units.weights
        p = p * (weights / fit.diagnostics["design_effect"]) ** 2
    flagged = (p > 1) | ((k > result.good_k) & (p > 0.1))
    worst = np.flatnonzero(flagged)[np.argsort(-p[flagged])]
    found = done.frame.iloc[worst]
    measures = pd.DataFrame({"pareto_k": k[worst], "p_loo": p[worst]}, index=found.index)
    table = pd.concat([found, measures], axis=1)
    sampled = positions(fit.require_data(), rows)[worst] if done.note and len(worst) else worst
    table.attrs = {"note": done.note, "positions": sampled.tolist()}
    return table
