"""Keep an assay's averages to the doses at which every compound was tested."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayeslogit.analysis.result import Result
from bayeslogit.analysis.subsets import frame_of
from bayeslogit.data.dataset import restore

MOST_COMPOUNDS = 12


class Shared(NamedTuple):
    """The fit with only the rows at shared doses, if it has any, and the sentence that says so."""

    fit: Result | None
    note: str | None = None
    low: float = -np.inf
    high: float = np.inf

    def within(self, points: list[float]) -> list[float]:
        """A grid, kept to those doses."""
        return list(np.unique(np.clip(points, self.low, self.high))) if self.note else points


def at_shared_doses(fit: Result) -> Shared:
    """Leave out the rows beyond any compound's range of doses.

    An average sets every row to each compound in turn, and would otherwise take a potent one far
    beyond its highest dose. Any fit but one of counts by a number and a factor stays as it is.
    """
    variables, data = fit.design.variables, fit.data
    doses = [name for name, variable in variables.items() if variable.kind == "numeric"]
    if not (fit.outcome.trials and len(variables) == 2 and len(doses) == 1):
        return Shared(fit)
    (dose,), (by,) = doses, variables.keys() - doses
    if data is None or not data.frames.in_memory or len(variables[by].levels) > MOST_COMPOUNDS:
        return Shared(fit)
    frame = frame_of(data)
    ranges = frame[dose].groupby(frame[by].to_numpy()).agg(["min", "max"])
    low, high = float(ranges["min"].max()), float(ranges["max"].min())
    kept = frame[dose].between(low, high).to_numpy()
    if np.all(kept):
        return Shared(fit)
    if low > high:
        apart = f"the levels of {by} have no range of {dose} in common"
        return Shared(None, f"There are no average differences, because {apart}.")
    span = f"is {low:g}" if low == high else f"is from {low:g} to {high:g}"
    shared = restore(fit.design, fit.outcome, frame[kept])
    note = f"From the rows where {dose} {span}, which every level of {by} covers."
    return Shared(replace(fit, data=shared, tally=shared.tally), note, low, high)
