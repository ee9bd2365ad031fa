"""How well a fit predicts rows that it has not seen, by leave-one-out cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayeslogit.analysis.arguments import check_fit
from bayeslogit.analysis.checks.groupwise import grouped, informative, leave_out_groups
from bayeslogit.analysis.checks.pointwise import pointwise
from bayeslogit.analysis.checks.units import Units
from bayeslogit.analysis.display import Layout, Shown, amount, plural
from bayeslogit.analysis.imputations import between
from bayeslogit.analysis.result import Result
from bayeslogit.analysis.subsets import block_of, positions
from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array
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
        By row, for one copy of it, or by group or set.
        A k of NaN marks a row whose likelihood is too flat to need one.
    copies
        By row: how many times it counts in the totals.
    good_k
        The Pareto k above which a row's estimate cannot be trusted.
    unit
        What was left out: a "row" (or a trial of one), a "group" or a matched "set".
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
    unit: str = "row"

    @property
    def unreliable(self) -> int:
        """The number of rows whose Pareto k is above `good_k`."""
        return int((self.pareto_k > self.good_k).sum())

    def _layout(self) -> Layout:
        unit, limit = self.unit, f"{self.good_k:.2f}"
        above = f"above {limit} in {plural(self.unreliable, unit)}"
        count = amount(self.copies.sum())
        facts = [
            ("elpd", f"{self.elpd:,.1f} (standard error {self.se:,.1f})"),
            ("Effective parameters", f"{self.p:,.1f}"),
            ("Observations", count)
            if unit == "row"
            else (f"{unit.title()}s", f"{count} of {self.elpd_i.index.name}"),
            ("Pareto k", above if self.unreliable else f"at most {limit} in every {unit}"),
        ]
        caution = f"Those {unit}s sway the fit so much that their part of the elpd is unreliable."
        notes = filter(None, [caution if self.unreliable else None, self.note])
        name = "one" if unit == "row" else f"one-{unit}"
        return Layout(f"Leave-{name}-out cross-validation (PSIS)", facts, None, tuple(notes))


@dataclass(frozen=True)
class LeftOut:
    """Each unit's elpd, log predictive density and Pareto k, and what it takes to add them up.

    The whole data have `growth` times as many units. A pooled fit's table is the mean of those of
    its `imputations`.
    """

    table: Array
    draws: int
    index: pd.Index
    units: Units
    growth: float
    note: str | None
    unit: str
    imputations: Sequence["LeftOut"] = ()

    def standard_error(self, less: "LeftOut | None" = None) -> float:
        """Of the elpd, or of its difference from another, by Rubin's rules if they are pooled."""
        copies, others = self.imputations or [self], less.imputations or [less] if less else []
        gaps = np.array([own.table[:, 0] for own in copies])
        gaps = gaps - (np.array([own.table[:, 0] for own in others]) if others else 0)
        units = [own.units for own in copies] * (len(gaps) // len(copies))
        pairs = list(zip(units, gaps, strict=True))
        within = np.mean([own.standard_error(gap, self.growth) ** 2 for own, gap in pairs])
        totals = self.growth * np.array([own.weights @ gap for own, gap in pairs])
        return float(np.sqrt(within + between(totals)))

    def summary(self) -> Loo:
        elpd, density, k = self.table.T
        copies = self.growth * self.units.weights
        error = np.std(copies * elpd) * np.sqrt(len(elpd) * (1 - 1 / self.growth))
        note = self.note and (
            f"{self.note} The totals are scaled up, which leaves a further error of about "
            f"{error:,.0f} in the elpd."
        )
        each = {"elpd_i": elpd, "p_i": density - elpd, "pareto_k": k, "copies": copies}
        return Loo(
            elpd=float(copies @ elpd),
            se=self.standard_error(),
            p=float(copies @ (density - elpd)),
            good_k=min(1 - 1 / np.log10(self.draws), 0.7),
            note=note,
            unit=self.unit,
            **{name: pd.Series(values, self.index, name=name) for name, values in each.items()},
        )


@progress("Cross-validating")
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

        A column such as "district" leaves out each of its groups whole, with any effects of
        its own integrated out: how well a new group is predicted. Matched sets go whole too.
    rows
        Use a subsample of this many rows, and scale the totals up. By default all rows are used,
        or 100,000 if they are on Dask.

    Returns
    -------
    Loo
        With `elpd`, `se`, `p` and, by row, `pareto_k`.
    """
    check_fit(fit, "loo")
    return left_out(fit, leave_out, rows, fit).summary()


def left_out(fit: Result, leave_out: str, rows: int | None, like: Result) -> LeftOut:
    """The work behind `loo`. The groups are those of `like`, which has the same rows."""
    if fit.pooled:
        each = [left_out(c, leave_out, rows, c if like is fit else like) for c in fit.imputations]
        table = pd.DataFrame(np.stack([own.table.ravel() for own in each])).mean().to_numpy()
        return replace(each[0], table=table.reshape(-1, 3), imputations=each)
    strata, like = fit.outcome.strata, like.copies[0]
    factors = [strata, *(term.factor for term in like.design.groups)]
    if strata is not None and leave_out == "row":
        leave_out = strata
    if leave_out not in ("row", "trial") or (leave_out != "row" and leave_out in factors):
        if like is not fit:
            return _by_group(fit, leave_out, rows, like)
        done = fit.remembered.get(key := f"left out by {leave_out!r}, {rows}")
        if not isinstance(done, LeftOut):
            done = fit.remembered[key] = _by_group(fit, leave_out, rows, fit)
        return done
    if strata is not None:
        raise DataError("A matched set is left out whole, not by its trials. Leave out leave_out=.")
    return _by_row(fit, leave_out == "trial", rows)


def _by_row(fit: Result, by_trial: bool, rows: int | None) -> LeftOut:
    done, data, draws = pointwise(fit, rows), fit.require_data(), len(fit.draws)
    units = done.trial_units if by_trial else done.units
    index = done.frame.index[units.row] if by_trial else done.frame.index
    alone = any(counts.rows.max() == 1 for counts in data.group_counts)
    if by_trial:
        table = done.by_trial
    elif alone and (units.weights == 1).all():  # a row's own effect goes with it
        table, draws = leave_out_groups(fit, done.block, np.arange(len(index)))
    else:
        table = done.by_row
    growth = data.tally.rows / done.data.tally.rows
    return LeftOut(table, draws, index, units, growth, done.note, "row")


def _by_group(fit: Result, name: str, rows: int | None, like: Result) -> LeftOut:
    groups = grouped(fit, name, rows, like)
    if fit.design_based:
        raise DataError(
            "A design-based fit's draws cannot be reweighted by whole groups. Its elpd by rows is "
            f"already that for new clusters, so fit with cluster={name!r} and leave out leave_out=."
        )
    block = block_of(groups.data)
    table, draws = leave_out_groups(fit, block, groups.codes)
    used = informative(block, groups.codes)
    units, unit = Units.independent(used.sum()), "set" if name == fit.outcome.strata else "group"
    return LeftOut(table[used], draws, groups.labels[used], units, groups.growth, groups.note, unit)


def influential(fit: Result, rows: int | None = None) -> pd.DataFrame:
    """The rows that sway the fit most, worst first, with `pareto_k` and `p_loo` beside them.

    Leaving out a row moves some combination of the coefficients by about the root of its `p_loo`,
    in posterior sds. A row is listed if that exceeds one, or if it is not negligible and its
    Pareto k is too high to tell. `attrs["positions"]` says where each stands among all the fitted
    rows, from zero. A matched set is shown by its first row.
    """
    result, fit = loo(fit, rows=rows), fit.copies[0]  # which shows the first imputed values
    done = pointwise(fit, rows)
    k, p, units = result.pareto_k.to_numpy(), result.p_i.to_numpy(), done.units
    if (strata := fit.outcome.strata) is not None:
        first = np.flatnonzero(~done.frame[strata].duplicated())
        places = result.p_i.index.get_indexer(done.frame[strata].iloc[first])
        k, p = np.zeros((2, len(done.frame)))
        for own, by_set in ((k, result.pareto_k), (p, result.p_i)):
            own[first] = np.append(by_set, 0)[places]
    elif fit.outcome.weighting == "power":  # the whole row moves the fit by its weight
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
