"""The report's checks: of the fitted rows, and of new ones."""

import numpy as np

from bayeslogit.analysis.checks.calibration import calibration
from bayeslogit.analysis.checks.loo import influential, loo
from bayeslogit.analysis.checks.predictive import predictive_check
from bayeslogit.fit import Fit
from bayeslogit.reporting import figures
from bayeslogit.reporting.findings import Values
from bayeslogit.reporting.images import Image, canvas
from bayeslogit.reporting.steering import Steering

CHECKED_ROWS = 20_000  # of more, the checks use a subsample


def internal(fit: Fit, steering: Steering) -> Values:
    """The checks of fit, which need the rows."""
    if fit.data is None:
        return {"checked": False}
    cases = fit.tally.cases
    if fit.outcome.weighting == "power" and not fit.outcome.trials:  # powers are not counts
        cases = fit.tally.rows
    bins = int(np.clip(cases / 15, 4, 10))  # the rate of a smaller group is mere noise
    left_out = loo(fit, rows=CHECKED_ROWS)
    reliability = calibration(fit, bins=bins, rows=CHECKED_ROWS)
    simulated = predictive_check(fit, bins=bins, rows=CHECKED_ROWS)
    images: list[Image] = []
    with canvas(images, "Observed event rates against predicted ones, with the diagonal.") as ax:
        figures.reliability(ax, reliability.curve)
    alt = f"Each row's Pareto k: {left_out.unreliable:,} lie above the limit."
    with canvas(images, alt, (350, 190)) as ax:
        figures.pareto_k(ax, left_out)
    with canvas(images, "Observed event rates by group, over the range of simulated ones.") as ax:
        figures.predictive_check(ax, simulated.table)
    return {
        "checked": True,
        "loo": left_out,
        "influential": influential(fit, CHECKED_ROWS).attrs["positions"],
        "calibration": reliability,
        "simulated": simulated,
        "check_images": images,
    }
