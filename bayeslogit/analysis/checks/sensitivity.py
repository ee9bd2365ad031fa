"""Which coefficients the prior is driving, by power scaling.

References
----------
Kallioinen, Paananen, Bürkner and Vehtari (2024), Detecting and diagnosing prior and likelihood
sensitivity with power-scaling, Statistics and Computing 34(57).
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtri, xlog1py

from bayeslogit.analysis.arguments import FEWEST_DRAWS, check_fit
from bayeslogit.analysis.checks.together import each_tile
from bayeslogit.analysis.display import WideTable
from bayeslogit.analysis.distinct import slices
from bayeslogit.analysis.estimands.marginals import prior_marginals
from bayeslogit.analysis.evaluate import Evaluator, add_up
from bayeslogit.analysis.imputations import by_draw
from bayeslogit.analysis.result import Result
from bayeslogit.analysis.subsets import block_of
from bayeslogit.core.priors.covariance import CovariancePrior
from bayeslogit.core.priors.groups import parameter_names
from bayeslogit.core.progress import Progress, progress
from bayeslogit.core.rows import TILE, Array, Block
from bayeslogit.core.threads import thread_map
from bayeslogit.errors import DataError

POWERS = (0.99, 1.01)
THRESHOLD = 0.05
PARTLY = 0.2  # of a difference's precision, from which it is said to rest partly on the prior
CLEAR = 1.96  # posterior sds from zero, at which a 95% interval excludes it


@progress("Checking sensitivity")
def sensitivity(fit: Result) -> pd.DataFrame:
    """Measure how each coefficient's posterior answers to a stronger or weaker prior or likelihood.

    The joint prior is raised to a power, as a whole: that of the coefficients, sds and
    correlations. The normal law of the groups' effects is part of the model, and stays as it is.
    Nothing is refitted.

    Parameters
    ----------
    fit
        A fit that has its data.

    Returns
    -------
    DataFrame
        By term, and then by any group terms' sds and correlations. `prior` and `likelihood` are
        ArviZ's power-scaling sensitivities; from 0.05 up they count. `shift` is how far the mean
        moves, in posterior sds, per doubling of the prior's power, to first order. `diagnosis` is
        "possible conflict" if both count, "prior-driven" if only the prior does, and otherwise
        "data-driven". A flat prior has a sensitivity of zero. `matters` marks the terms about
        which another prior could change the conclusion.
    """
    check_fit(fit, "sensitivity", FEWEST_DRAWS)
    if fit.design_based:
        raise DataError(
            "A design-based fit's draws do not follow prior times likelihood, so they cannot be "
            "power-scaled. Fit it again with another prior=, and compare the two summaries."
        )
    log_likelihood, log_prior = _log_likelihood(fit), log_prior_density(fit)
    scores = _scores(parameters(fit).to_numpy().T)
    prior, likelihood = _sense(scores, log_prior), _sense(scores, log_likelihood)
    driven = np.where(likelihood >= THRESHOLD, "possible conflict", "prior-driven")
    table = {
        "prior": prior,
        "likelihood": likelihood,
        "shift": _per_doubling(scores, log_prior),
        "diagnosis": np.where(prior >= THRESHOLD, driven, "data-driven"),
        "matters": (prior >= THRESHOLD) & _terms_could_change(fit, scores, log_prior),
    }
    return WideTable(table, index=pd.Index(parameters(fit).columns, name="term"))


def parameters(fit: Result) -> pd.DataFrame:
    """The draws of the coefficients, and then of any sds and correlations."""
    return fit.draws.assign(**{name: own.to_numpy() for name, own in fit.group_draws.items()})


def prior_driven(fit: Result) -> list[str]:
    """The terms that `sensitivity` says matter, the most sensitive first. This needs no rows."""
    scores, log_prior = _scores(parameters(fit).to_numpy().T), log_prior_density(fit)
    chosen = _terms_could_change(fit, scores, log_prior)
    prior = pd.Series(_sense(scores[chosen], log_prior), parameters(fit).columns[chosen])
    return list(prior[prior >= THRESHOLD].sort_values(ascending=False).index)


def hangs_on_prior(fit: Result, contrasts: Array) -> Array:
    """Whether each difference, a row with a value for each draw, rests partly on the prior.

    It does if it is sensitive, and the prior either could change it or gives much of its precision.
    """
    hangs, varies = np.zeros(len(contrasts), bool), contrasts.std(axis=1) > 0
    values, log_prior = contrasts[varies], log_prior_density(fit)
    scores = _scores(values)
    # The prior's share of the precision is the rate at which its power shrinks the variance. That
    # is taken of normal scores, since the bounds on a difference of risks would blunt it.
    normal = ndtri(np.arange(0.5, len(log_prior)) / len(log_prior))
    share = (log_prior.mean() - log_prior)[values.argsort(axis=1)] @ normal**2 / len(normal)
    z = values.mean(axis=1) / values.std(axis=1)
    chosen = (share >= PARTLY) | _could_change(z, scores, log_prior)
    hangs[np.flatnonzero(varies)[chosen]] = _sense(scores[chosen], log_prior) >= THRESHOLD
    return hangs


def _terms_could_change(fit: Result, scores: Array, log_prior: Array) -> Array:
    mean, sd = parameters(fit).mean().to_numpy(), parameters(fit).std().to_numpy()
    scales, rng = [prior_marginals(fit)["scale"].to_numpy()], np.random.default_rng(0)
    scales += [prior.draw(rng, 0, 4000)[0].std(axis=1) for prior, _ in _group_parameters(fit)]
    outweighs_data = sd**2 >= np.concatenate(scales) ** 2 / 2
    # An intercept's zero is arbitrary, as is a cutpoint's, and an sd is never on its other side.
    columns = [column != fit.design.intercept for column in range(len(fit.design.terms))]
    is_effect = np.zeros(len(sd), bool)
    slopes = len(columns) if fit.outcome.family.implies_intercept else fit.draws.shape[1]
    is_effect[:slopes] = np.resize(columns, slopes)
    could: Array = outweighs_data | _could_change(mean / sd, scores, log_prior, is_effect)
    return could


def _could_change(
    z: Array, scores: Array, log_prior: Array, is_effect: Array | bool = True
) -> Array:
    """Whether a prior of half or twice the strength could change a conclusion, `z` sds from zero.

    Sensitivity is not enough: it is measured in posterior sds, so it also marks a strong effect
    that the prior trims by a few percent.
    """
    shift = _per_doubling(scores, log_prior)
    z_change = shift - z * _per_doubling(scores**2, log_prior) / 2
    resized = np.abs(shift) >= np.maximum(np.abs(z) / 5, 0.5)
    tipped = np.abs(z_change) >= np.maximum(np.abs(np.abs(z) - CLEAR), 0.2)
    could: Array = (np.abs(shift) >= 1) | (is_effect & (resized | tipped))
    return could


def _per_doubling(values: Array, log_prior: Array) -> Array:
    """How far each row's posterior mean moves if the prior's power doubles, to first order."""
    move: Array = np.log(2) * values @ (log_prior - log_prior.mean()) / len(log_prior)
    return move


def _log_likelihood(fit: Result) -> Array:
    """By draw, but for a constant."""
    if fit.pooled:
        return _within_copies(fit, _log_likelihood)
    rows = fit.require_data().rows
    if fit.outcome.strata is not None:
        joint = partial(fit.outcome.family.joint_log_probability, starts=np.zeros(1, int))
        block = block_of(fit.require_data())
        return each_tile(fit.evaluator, block, lambda _, *tile: joint(*tile)[0], add_up)
    with progress("Weighing the draws", rows.count, " rows") as bar:
        return rows.sum(partial(_over_block, fit.evaluator, bar), per_row=8)


def _over_block(evaluator: Evaluator, bar: Progress, block: Block) -> Array:
    family = evaluator.family
    total = evaluator.total(block, family.log_probability, lambda *tile: -family.summed_loss(*tile))
    bar.update(len(block))
    return total if np.isfinite(total).all() else evaluator.total(block, family.log_probability)


def log_prior_density(fit: Result) -> Array:
    """The log density of the whole prior by draw, but for a constant."""
    if fit.pooled:
        return _within_copies(fit, log_prior_density)
    if "log prior" not in fit.remembered:
        density = np.zeros(len(fit.draws)) + fit.prior.log_density(fit.draws.to_numpy())
        groups = sum(prior.log_density(own) for prior, own in _group_parameters(fit))
        fit.remembered["log prior"] = density + groups
    return np.array(fit.remembered["log prior"])


def _within_copies(fit: Result, log_density: Callable[[Result], Array]) -> Array:
    """Centred in each imputed copy, so that a power of it leaves the copies' shares equal."""
    return by_draw(fit, lambda copy: (own := log_density(copy)) - own.mean())


def _group_parameters(fit: Result) -> list[tuple[CovariancePrior, Array]]:
    """Each group term's prior, with its parameters by draws."""
    priors = fit.group_prior.terms if fit.group_prior else ()
    own = (fit.group_draws[parameter_names(term)].to_numpy().T for term in fit.design.groups)
    return list(zip(priors, own, strict=True))


def _scores(values: Array) -> Array:
    """Each row of draws, standardised."""
    scores: Array = (values - values.mean(axis=1)[:, None]) / values.std(axis=1)[:, None]
    return scores


def _sense(scores: Array, log_density: Array) -> Array:
    change = log_density - log_density.max()
    if not len(scores) or change.min() > -1e-9:  # no power of a constant changes anything
        return np.zeros(len(scores))
    from arviz_stats.base import array_stats  # slow to import

    weights = [np.exp(array_stats.power_scale_lw(change, alpha=power)) for power in POWERS]
    changes = np.array([own / own.mean() - 1 for own in weights])
    some = slices(len(scores), max(TILE // scores.shape[1], 1))
    distances = np.hstack(thread_map(lambda rows: _distances(scores[rows], changes), some))
    sense: Array = (distances / np.abs(np.log2(POWERS))[:, None]).mean(axis=0)
    return sense


def _distances(values: Array, changes: Array) -> Array:
    """How far each change of the draws' weights moves each row's distribution, as in ArviZ.

    That is the cumulative Jensen-Shannon distance, from the side that makes it greater. ArviZ
    sorts a row four times, and works on one at a time.
    """
    order, count = values.argsort(axis=1), values.shape[1]
    widths = np.diff(np.take_along_axis(values, order, axis=1))
    gap = changes.take(order[:, :-1], axis=1).cumsum(axis=-1) / 2  # half that of the two laws
    below, sides = np.arange(1, count), []
    for middle in (below + gap, count - below - gap):
        square = np.square(gap / middle)
        # (1 + r) log(1 + r) + (1 - r) log(1 - r), whose series serves the usual small r
        divergence = square * (1 + square * (1 / 6 + square / 15))
        r = np.sqrt(square[large := square > 1e-3]).clip(max=1)
        divergence[large] = xlog1py(1 + r, r) + xlog1py(1 - r, -r)
        sides.append(np.vecdot(divergence * middle, widths) / np.vecdot(middle, widths))
    return np.asarray(np.sqrt(np.maximum(*sides) / np.log(4)))
