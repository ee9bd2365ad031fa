"""Rank fits to the same rows by how well they predict."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayeslogit.analysis.arguments import check_fit
from bayeslogit.analysis.checks.groupwise import grouping_columns
from bayeslogit.analysis.checks.loo import left_out
from bayeslogit.analysis.checks.pairing import mismatch
from bayeslogit.analysis.checks.pointwise import pointwise
from bayeslogit.analysis.display import WideTable
from bayeslogit.analysis.result import Result
from bayeslogit.core.progress import progress
from bayeslogit.errors import DataError, listed, warn


@progress("Comparing")
def compare(
    fits: Mapping[str, Result], *, leave_out: str = "row", rows: int | None = None
) -> pd.DataFrame:
    """Compare fits to the same rows, by leave-one-out and by their evidence.

    Parameters
    ----------
    fits
        Two or more fits, by name.
    leave_out, rows
        As in `loo`. To leave out groups, one fit with their column is enough.

    Returns
    -------
    DataFrame
        A row a fit, the best elpd first. `elpd_diff` and its `diff_se` are against that fit, and
        `high_k` counts the rows whose estimate is unreliable. `bayes_factor` is against the first
        fit that has an evidence, and NaN for one that has none.
    """
    _check_same_rows(fits, rows)
    like = max(fits.values(), key=lambda fit: _claim(fit, leave_out))
    work = {name: left_out(fit, leave_out, rows, like) for name, fit in fits.items()}
    results = {name: each.summary() for name, each in work.items()}
    names = sorted(results, key=lambda name: -results[name].elpd)
    ranked, best = [results[name] for name in names], results[names[0]]
    done = work[names[0]]
    growth = done.growth
    table = WideTable(
        {
            "elpd": [result.elpd for result in ranked],
            "elpd_diff": [result.elpd - best.elpd for result in ranked],
            "diff_se": [work[name].standard_error(done) for name in names],
            "se": [result.se for result in ranked],
            "p": [result.p for result in ranked],
            "high_k": [result.unreliable for result in ranked],
            "log_evidence": np.array([fits[name].log_evidence for name in names], float),
        },
        index=pd.Index(names, name="model"),
    )
    with np.errstate(over="ignore"):
        table["bayes_factor"] = np.exp(
            table["log_evidence"] - table["log_evidence"].bfill().iloc[0]
        )
    table.attrs["note"] = note = done.note and (
        f"{done.note} The totals are scaled up, so the error of each elpd_diff is about "
        f"{np.sqrt(growth):.1f} times its diff_se."
    )
    if note and rows is None:  # a table has no other way to say what the user did not ask for
        warn(note)
    return table


def _claim(fit: Result, name: object) -> tuple[bool, bool]:
    """Whether the fit has groups of that name, and whether it has such a column at all."""
    return any(term.factor == name for term in fit.design.groups), name in [*grouping_columns(fit)]


def _check_same_rows(fits: Mapping[str, Result], rows: int | None) -> None:
    if not isinstance(fits, Mapping) or len(fits) < 2:
        raise DataError('compare needs two or more fits by name, as in {"small": a, "large": b}.')
    for name, fit in fits.items():
        check_fit(fit, f"compare, for {name!r},")
    if len({len(fit.pooled) for fit in fits.values()} - {0}) > 1:
        raise DataError("Pooled fits are compared copy by copy. Fit each to the same imputations.")
    (first_name, first), *others = fits.items()
    for name, fit in others:
        if fit.tally.rows != first.tally.rows:
            cause = f"they use {first.tally.rows:,} and {fit.tally.rows:,} rows"
        else:
            pair = first.copies[0], fit.copies[0]
            cause = mismatch(pair, *(pointwise(each, rows) for each in pair))
        if cause:
            missing = {**first.tally.missing, **fit.tally.missing}
            remedy = f", after dropping those that lack {listed(missing)}" if missing else ""
            raise DataError(
                f"{first_name!r} and {name!r} cannot be compared: {cause}. "
                f"Fit both to the same rows in the same order, with the same event, weights and "
                f"clusters{remedy}."
            )
