"""Name rows by position. Their index labels are often people's numbers, and stay off the page."""

import numpy as np

from bayeslogit.analysis.checks.loo import Loo, influential
from bayeslogit.core.rows import spread
from bayeslogit.fit import Fit


def influential_positions(fit: Fit, loo: Loo, rows: int) -> list[int]:
    """Where the influential rows stand among all the fitted ones, from zero, the worst first.

    `loo` is for a subsample of that many `rows`, which `Dataset.sample` takes from each part.
    """
    sizes = fit.require_data().frames.collect(len)
    share, starts = min(rows / sum(sizes), 1.0), np.cumsum([0, *sizes[:-1]])
    sampled = np.concatenate([at + spread(n, share) for at, n in zip(starts, sizes, strict=True)])
    found = influential(fit, rows)["pareto_k"].fillna(0).items()  # labels alone may repeat
    ranks = {row: rank for rank, row in enumerate(found)}
    labelled = zip(loo.pareto_k.fillna(0).items(), sampled.tolist(), strict=True)
    return [at for _, at in sorted((ranks[row], at) for row, at in labelled if row in ranks)]
