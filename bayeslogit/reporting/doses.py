"""Dose-response curves, one for each compound, and the doses that give half."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.analysis.checks.calibration import equal_groups
from bayeslogit.analysis.estimands.overview import MOST_ROWS
from bayeslogit.analysis.subsets import block_of, frame_of, in_memory
from bayeslogit.data.formula import shapes
from bayeslogit.errors import BayesLogitWarning, DataError
from bayeslogit.fit import Fit
from bayeslogit.reporting import terms

MOST_COMPOUNDS = 12
MOST_DOTS = 15  # for one compound; more doses than this are pooled


def roles(fit: Fit) -> tuple[str, str] | None:
    """The dose and the compound, if the model has a smooth number, a small factor and no more."""
    design, outcome = fit.design, fit.outcome
    plain = outcome.kind == "binomial" and not design.offset
    if fit.data is None or not plain or len(design.variables) != 2:
        return None
    by, dose = sorted(design.variables, key=lambda name: _is_continuous(fit, name))
    if _is_continuous(fit, by) or not _is_continuous(fit, dose) or shapes.has_step(design, dose):
        return None
    few = frame_of(fit.data.sample(MOST_ROWS))[by].nunique() <= MOST_COMPOUNDS
    return (dose, by) if few else None


def curves(fit: Fit, dose: str, by: str, prob: float = 0.95) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each compound's curve over its own doses, and its observed rates, both by compound and dose.

    `attrs["log"]` says whether the curves are for a log axis. They then start above zero.
    """
    data = in_memory(fit.require_data(), MOST_ROWS)[0]
    frame, block = frame_of(data), block_of(data)
    compounds = frame[by].astype(int) if fit.design.variables[by].kind == "binary" else frame[by]
    rows = pd.DataFrame({"by": compounds.array, "dose": frame[dose].to_numpy(float)})
    rows = rows.assign(events=block.events, cases=block.cases, summed=rows["dose"] * block.cases)
    positive = rows["dose"][rows["dose"] > 0]
    log = bool(rows["dose"].min() >= 0 and positive.max() >= 10 * positive.min())
    log &= bool(fit.outcome.trials) or not shapes.is_straight(fit.design, dose)
    lines, dots = {}, {}
    for level, own in rows.groupby("by", observed=True)[["dose", "events", "cases", "summed"]]:
        given = own["dose"][own["dose"] > 0] if log else own["dose"]
        if len(given):
            grid = (np.geomspace if log else np.linspace)(given.min(), given.max(), 40)
            grid = np.unique(grid.clip(given.min(), given.max()))
            predicted = fit.predict(pd.DataFrame({dose: grid, by: level}), prob, groups="typical")
            lines[level] = predicted.set_axis(grid)
        bins = equal_groups(own["dose"].to_numpy(), own["cases"].to_numpy(), MOST_DOTS)
        sums = own.groupby(bins).sum()
        rates = (sums["events"] / sums["cases"]).set_axis(sums["summed"] / sums["cases"])
        dots[level] = rates.to_frame("rate")
    table = pd.concat(lines, names=[by, dose])
    table.attrs["log"] = log
    return table, pd.concat(dots, names=[by, dose])


def halfway(fit: Fit) -> pd.Series | None:
    """Where a model's only variable gives a probability of a half, if that is within the data."""
    if len(fit.design.variables) != 1 or terms.stepped(fit.design) or fit.outcome.levels:
        return None
    ((name, variable),) = fit.design.variables.items()
    found = _half(fit, name)
    return found if found is not None and variable.low <= found["median"] <= variable.high else None


def halfway_by(fit: Fit, table: pd.DataFrame) -> pd.DataFrame:
    """That dose for each compound of `curves` that has one, and whether it is `tested`.

    If all have one, `ratio`, `ratio_lower` and `ratio_upper` set each against the first's.
    """
    by, dose = map(str, table.index.names)
    found = {}
    for level in table.index.unique(0):
        doses = table.loc[level].index
        if (half := _half(fit, dose, at={by: level})) is not None:
            found[level] = {**half, "tested": doses.min() <= half["median"] <= doses.max()}
    halves = pd.DataFrame.from_dict(found, orient="index")
    ratios = _half(fit, dose, by=by, contrast=True)
    if ratios is not None and len(ratios) == len(halves) - 1:
        ends = ratios[["median", "lower", "upper"]].to_numpy()
        halves[["ratio", "ratio_lower", "ratio_upper"]] = np.vstack([np.ones(3), ends])
    return halves


def _half(fit: Fit, name: str, **options: Any) -> pd.Series | pd.DataFrame | None:
    # dose_at refuses a factor, an offset or two crossings, and warns of a doubtful slope.
    with suppress(DataError, BayesLogitWarning), warnings.catch_warnings():
        warnings.simplefilter("error", BayesLogitWarning)
        return fit.dose_at(0.5, name, **options)
    return None


def _is_continuous(fit: Fit, name: str) -> bool:
    return fit.design.variables[name].kind == "numeric" and not shapes.is_grouped(fit.design, name)
