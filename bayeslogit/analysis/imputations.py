"""What a pooled fit's imputed copies say together.

A function of the draws is worked out with each copy's own rows, and its draws are put end to end.
A measure of performance is worked out in each copy, and joined by Rubin's rules. Averaging the
predictions first would flatter it, since the imputations were drawn with the outcomes in view.

References
----------
Wood, Royston and White (2015), The estimation and use of predictions for the assessment of model
performance using large samples with multiply imputed data, Biometrical Journal 57(4).
"""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist

import numpy as np
import pandas as pd

from bayeslogit.analysis.result import Result
from bayeslogit.core.rows import Array

NARROWER = 0.025  # the share of an sd that may be lost by having few imputations


def by_draw(fit: Result, of_copy: Callable[[Result], Array], axis: int = -1) -> Array:
    """An array by draws, of which each copy gives its own."""
    first, *others = map(of_copy, fit.copies)
    return np.concatenate([first, *others], axis) if others else first


def between(estimates: Array) -> Array:
    """The variance that Rubin's rules add, for estimates with a row for each copy."""
    count = len(estimates)
    return np.asarray(np.var(estimates, axis=0, ddof=count > 1) * (1 + 1 / count))


def averaged(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Each row's mean over the copies that have it."""
    levels = list(range(tables[0].index.nlevels))
    table = pd.concat(tables).groupby(level=levels, sort=False).mean()
    table.attrs = tables[0].attrs
    return table


def rubin(
    tables: Sequence[pd.DataFrame], estimate: str, tail: float, against: str | None = None
) -> pd.DataFrame:
    """The copies' mean, with `lower` and `upper` widened for their disagreement on `estimate`.

    Where the estimate is read `against` another column, only their difference counts.
    """
    if len(tables) == 1:
        return tables[0]
    table = averaged(tables)
    values = pd.concat([t[estimate] - (t[against] if against else 0) for t in tables], axis=1)
    variance = values.var(axis=1).fillna(0) * (1 + 1 / len(tables))
    added = NormalDist().inv_cdf(tail) ** 2 * variance.reindex(table.index)
    for end, sign in (("lower", -1), ("upper", 1)):
        within = averaged([((t[end] - t[estimate]) ** 2).to_frame(end) for t in tables])[end]
        table[end] = table[estimate] + sign * np.sqrt(within + added)
    return table


def too_few(fit: Result) -> str | None:
    """A caution, if more imputations would widen some interval noticeably.

    The pooled draws count the variance between m copies (m - 1) / m times, and Rubin's rules
    (m + 1) / m times. So an sd is too small by about the missing information over m.
    """
    count, share = len(fit.pooled), fit.diagnostics.get("missing_information", 0)
    if not count or share / count <= NARROWER:
        return None
    return (
        f"{count} imputations are too few where {share:.0%} of the information on a term is "
        f"missing: its interval is about {share / count:.0%} too narrow. Use "
        f"{10 * math.ceil(share / NARROWER / 10)} or more."
    )
