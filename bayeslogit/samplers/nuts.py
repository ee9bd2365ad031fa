"""The same model in PyMC, and its NUTS sampler: the independent check on all the others."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from bayeslogit.core.estimation.irls import Mode
from bayeslogit.core.posterior import Observed
from bayeslogit.core.priors import Prior
from bayeslogit.core.priors.covariance import HALF_NORMAL, CovariancePrior
from bayeslogit.core.priors.groups import NamedTerm, parameter_names
from bayeslogit.core.priors.ordered import Ordered
from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array, Block
from bayeslogit.errors import DataError, SamplingError
from bayeslogit.samplers.convergence import Kept, converged_sample, several_matter
from bayeslogit.samplers.sample import Sample

CHAINS, WARM_UP = 4, 700
MOST_DIVERGENT = 0.005


def require_memory(observed: Observed) -> None:
    if not observed.rows.parts.in_memory:
        raise DataError(
            "PyMC needs all the rows in memory. Call .compute() on the Dask data first."
        )


def to_pymc(
    observed: Observed,
    prior: Prior,
    terms: Sequence[str],
    groups: Sequence[NamedTerm] = (),
    group_priors: Sequence[CovariancePrior] = (),
    transform: Any = None,
    *,
    likelihood: bool = True,
) -> Any:
    """State the model in PyMC's own terms: `coef` by term, and then either `y` or `eta`."""
    require_memory(observed)
    import pymc as pm

    family, block = observed.family, observed.rows.sample(observed.rows.count)
    successes = block.successes.astype(np.int64)
    with pm.Model(coords={"term": list(terms)}) as model:
        coef = prior.twin(dims="term", default_transform=transform)
        shift = 0 if block.offset is None else block.offset
        if groups:
            shift = _group_terms(block, groups, group_priors) + shift
        eta = family.predictor.twin(pm.Data("x", np.asarray(block.x)), coef, shift)
        if not likelihood:
            pm.Deterministic("eta", eta)
            pm.Data("observed", successes)
            pm.Data("trials", np.ones_like(successes) if block.trials is None else block.trials)
            pm.Data("weights", np.ones(len(block)) if block.weights is None else block.weights)
            if block.sets is not None:
                pm.Data("sets", block.sets)
            return model
        family.observe(block, eta)
    return model


def _group_terms(
    block: Block, groups: Sequence[NamedTerm], priors: Sequence[CovariancePrior]
) -> Any:
    """Their part of eta. This adds ``effects_<factor>``, and `group` for sds and correlations."""
    import pymc as pm
    import pytensor.tensor as pt

    model, total, parameters = pm.modelcontext(None), 0, []
    for term, prior, (codes, z), name in zip(
        groups, priors, block.indexed, _names(groups), strict=True
    ):
        dims = f"level_{name}", f"column_{name}"
        model.add_coords(dict(zip(dims, (list(term.levels), list(term.columns)), strict=True)))
        sds = [
            pm.HalfNormal(f"scaled_sd{column}_{name}", 1)
            if power == HALF_NORMAL
            else pm.Exponential(f"scaled_sd{column}_{name}", 1)
            for column, power in enumerate(prior.powers)
        ]
        root = prior.basis * pt.stack(sds)
        if prior.lkj is not None:
            root = root @ _lkj_cholesky(name, prior.width, prior.lkj)
        noise = pm.Normal(f"noise_{name}", dims=dims)
        effects = pm.Deterministic(f"effects_{name}", noise @ root.T, dims=dims)
        total += (effects[codes] * z).sum(axis=1)
        written = pt.sqrt((root**2).sum(axis=1))
        correlation = root @ root.T / pt.outer(written, written)
        parameters += [written, *[correlation[np.triu_indices(prior.width, 1)]] * term.correlated]
    model.add_coord("parameter", [name for term in groups for name in parameter_names(term)])
    pm.Deterministic("group", pt.concatenate(parameters), dims="parameter")
    return total


def _lkj_cholesky(name: str, width: int, shape: float) -> Any:
    """From LKJ's vine of partial correlations: `pm.LKJCorr` differs between PyMC's versions."""
    import pymc as pm
    import pytensor.tensor as pt

    below = np.tril_indices(width, -1)
    sides = shape + (width - 2 - below[1]) / 2
    partial = pt.zeros((width, width))[below].set(2 * pm.Beta(f"vine_{name}", sides, sides) - 1)
    left = pt.cumsum(pt.log1p(-(partial**2)), axis=1) - pt.log1p(-(partial**2))
    return (partial + np.eye(width)) * pt.exp(left / 2)


def _names(groups: Sequence[NamedTerm]) -> list[str]:
    """Each term's factor, with the term's position if several share it."""
    factors = [term.factor for term in groups]
    return [f"{name}_{k}" if factors.count(name) > 1 else name for k, name in enumerate(factors)]


def sample(
    observed: Observed,
    prior: Prior,
    mode: Mode,
    rivals: list[Mode],
    draws: int,
    rng: np.random.Generator,
    groups: Sequence[NamedTerm] = (),
    group_priors: Sequence[CovariancePrior] = (),
) -> Sample:
    """Converged draws, or a `SamplingError`."""
    if several_matter([mode, *rivals]):
        raise SamplingError(
            "The Student-t prior and the data disagree, so the posterior has several modes, and "
            "NUTS would miss some. Use sampler='hmc', which jumps between them, or a wider prior."
        )
    terms = [str(column) for column in range(len(mode.coef))]
    model = to_pymc(observed, prior, terms, groups, group_priors, _standardising(prior, mode))
    remedy = "Use a narrower, normal prior or fewer terms, or the default sampler."
    divergences: list[float] = []

    def run(steps: Array) -> Kept:
        for target in (0.9, 0.99):
            trace = _whole_run(model, mode.coef, int(steps[-1]) + 1, target, rng)
            divergences.append(float(trace.sample_stats["diverging"].sum()))
            if divergences[-1] <= MOST_DIVERGENT * CHAINS * steps[-1]:
                return _kept(trace.posterior, steps, groups)
        raise SamplingError(f"NUTS diverged {divergences[-1]:.0f} times. {remedy}")

    result = converged_sample("nuts", run, CHAINS, draws, 8, remedy)
    result.diagnostics["divergences"] = divergences[-1]
    return result


def _kept(variables: Any, steps: Array, groups: Sequence[NamedTerm]) -> Kept:
    def at_steps(name: str) -> Array:
        return np.asarray(variables[name])[:, steps]

    if not groups:
        return Kept(at_steps("coef"))
    effects = (at_steps(f"effects_{name}").transpose(3, 2, 0, 1) for name in _names(groups))
    main = np.concatenate([at_steps("coef"), at_steps("group")], axis=2)
    return Kept(main, np.concatenate([each.reshape(-1, *main.shape[:2]) for each in effects]))


class _CutShortError(Exception):
    """A chain began before the one before it was finished."""


def _whole_run(
    model: Any, start: Array, draws: int, target: float, rng: np.random.Generator
) -> Any:
    """PyMC's trace. PyMC takes Ctrl-C for the end of a chain, so the steps are counted here."""
    import pymc as pm

    done, length = 0, WARM_UP + draws

    def count(trace: Any, draw: Any) -> None:
        nonlocal done
        if done < draw.chain * length:
            raise _CutShortError
        done += 1
        bar.update()

    with progress("NUTS steps", CHAINS * length) as bar, suppress(_CutShortError):
        trace = pm.sample(
            draws,
            tune=WARM_UP,
            chains=CHAINS,
            cores=1,
            model=model,
            initvals={"coef": start},
            nuts_sampler="pymc",
            target_accept=target,
            random_seed=int(rng.integers(2**31)),
            quiet=True,
            progressbar=False,
            compute_convergence_checks=False,
            callback=count,
        )
    if done < CHAINS * length:
        raise KeyboardInterrupt
    return trace


def _standardising(prior: Prior, mode: Mode) -> Any:
    """A linear change of variables for NUTS to work in, so that bad scaling cannot stall it."""
    import pytensor.tensor as pt
    from pymc.logprob.transforms import Transform

    origin, basis = mode.coef, np.asarray(mode.basis)
    if isinstance(prior, Ordered):
        origin, basis = prior.in_log_gaps(origin, basis)

    class Standardising(Transform):  # type: ignore[misc]
        name, ndim_supp = "standard", 1

        def forward(self, coef: Any, *inputs: Any) -> Any:
            return pt.dot(np.linalg.inv(basis), coef - origin)

        def backward(self, z: Any, *inputs: Any) -> Any:
            return origin + pt.dot(basis, z)

        def log_jac_det(self, z: Any, *inputs: Any) -> Any:
            return pt.constant(np.linalg.slogdet(basis)[1])

    return Standardising()
