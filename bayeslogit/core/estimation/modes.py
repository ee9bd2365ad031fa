"""Every mode that matters. A Student-t prior at odds with the data can make several."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayeslogit.core.estimation.irls import Mode, find_mode, newton
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.rows import Array

MOST_SEARCHES = 60
NEGLIGIBLE = np.log(1e-5)  # of a mode's mass, beside the greatest


def find_modes(posterior: Posterior) -> list[Mode]:
    """The highest mode, and then any others that hold some of the mass."""
    modes = [find_mode(posterior)]
    if posterior.prior.gaussian:
        return modes  # the log density is concave
    starts = [_without_heavy_terms(posterior), *_across_the_gaps(modes[0])]
    for _ in range(MOST_SEARCHES):
        if not starts:
            break
        found = newton(posterior, starts.pop(0))
        if found.converged and all(known.distance(found) > 0.01 for known in modes):
            modes.append(found)
            if found.log_mass > max(mode.log_mass for mode in modes) + 2 * NEGLIGIBLE:
                starts += _across_the_gaps(found)
    highest, *others = sorted(modes, key=lambda mode: mode.energy)
    least = max(mode.log_mass for mode in modes) + NEGLIGIBLE
    return [highest, *(mode for mode in others if mode.log_mass > least)]


def _without_heavy_terms(posterior: Posterior) -> Array:
    """Where the data lead when the Student-t priors are all but taken away."""
    prior = posterior.prior
    fade = np.where(np.isfinite(prior.df), 1e-6, 1)
    normal = replace(posterior, prior=replace(prior.faded(fade), df=np.full(len(fade), np.inf)))
    return newton(normal, posterior.family.start(posterior.width), steps=100).coef


def _across_the_gaps(mode: Mode) -> Iterator[Array]:
    """Starts at which one term changes sides: to its prior's centre, or to where the rest put it.

    That needs the rest of the model to want the term out in its prior's tail, and to want it more
    weakly than the tail curves the wrong way.
    """
    prior = mode.posterior.prior
    for j in np.flatnonzero(np.isfinite(prior.df)):
        row, df, here = prior.root[j], prior.df[j], -prior.centre[j]
        weight = (df + 1) / (df + here**2)
        rest = 1 / (row @ row) - weight * (df - here**2) / (df + here**2)  # their precision for it
        wanted = here + weight * here / max(rest, 1e-6 / (1 + here**2))
        if rest < (df + 1) / (4 * df) and wanted**2 > df:
            target = 0 if here**2 > df else wanted
            yield mode.posterior.coefficients(row * (target - here) / (row @ row))
