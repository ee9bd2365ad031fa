"""On many rows, get close to the mode for less than Newton's full passes would cost."""

from collections.abc import Callable

import numpy as np

from bayeslogit.core.posterior import Posterior
from bayeslogit.core.priors import Prior
from bayeslogit.core.rows import Array, Block, Rows

type RoughFit = Callable[[Posterior, Array], tuple[Array, Array]]


def warm_start(posterior: Posterior, fit: RoughFit, tolerance: float) -> tuple[Array, Array]:
    """A point near the mode, and about the Hessian there.

    `fit` takes a posterior and a start, and gives its mode and a root of its inverse Hessian.
    """
    rows, z = posterior.rows, np.zeros(posterior.width)
    prior = _moderated(posterior.prior, rows.pilot)
    for sample in (rows.pilot.thinned(1 / 4), rows.pilot):
        z, white = fit(Posterior.of(Rows.of(sample), posterior.family, prior), z)
    white = white * np.sqrt(len(rows.pilot) / rows.count)
    if rows.parts.in_memory:  # elsewhere, reading the rows is what costs
        z = _polish(posterior, z, white, tolerance)
    root = np.linalg.inv(white)
    return z, root.T @ root


def _moderated(prior: Prior, sample: Block) -> Prior:
    """Add a weak normal prior, so that a column which is rare in the sample cannot run away."""
    ranges = np.ptp(sample.x[:: 1 + len(sample) // 500], axis=0)
    return Prior(
        np.vstack([prior.root, np.diag(ranges / 10)]),
        np.append(prior.centre, np.zeros(len(ranges))),
        np.append(prior.df, np.full(len(ranges), np.inf)),
    )


def _polish(posterior: Posterior, z: Array, white: Array, tolerance: float) -> Array:
    """BFGS steps from the sample's Hessian, for as long as each of them gains a lot."""

    def gradient(z: Array) -> Array:
        return np.asarray(posterior.gradient(z) @ white)

    here, inverse = gradient(z), np.eye(len(z))
    while here @ here > tolerance:
        step = -inverse @ here
        there = gradient(z + white @ step)
        gain = (there @ there) / (here @ here)
        if not gain < 0.2 or step @ (there - here) <= 0:
            return z + white @ step if gain < 1 else z
        change = (there - here) / (step @ (there - here))
        turned = inverse @ change
        turned -= step * (change @ turned + 1 / (step @ (there - here))) / 2
        inverse -= np.outer(step, turned) + np.outer(turned, step)
        z, here = z + white @ step, there
        if gain * (here @ here) < tolerance / 2:  # so the next step needs no checking
            break
    return z - white @ (inverse @ here)
