"""A fit in ArviZ's form."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from xarray.core import indexing

from bayeslogit.analysis.checks.groupwise import Grouped, grouped, informative
from bayeslogit.analysis.checks.marginal import Marginal
from bayeslogit.analysis.checks.predictive import generator, simulate
from bayeslogit.analysis.checks.sensitivity import log_prior_density
from bayeslogit.analysis.checks.together import whole_groups
from bayeslogit.analysis.estimands.prediction import check_cells
from bayeslogit.analysis.evaluate import Evaluator
from bayeslogit.analysis.imputations import by_draw
from bayeslogit.analysis.result import Result
from bayeslogit.analysis.subsets import block_of
from bayeslogit.core.draws import Draws
from bayeslogit.core.families import Family
from bayeslogit.core.priors.covariance import CovariancePrior
from bayeslogit.core.rows import Array, Block
from bayeslogit.data.dataset import Dataset

SAMPLE = ("chain", "draw")

type Compute = Callable[[Evaluator, Block], Array]


def to_arviz(fit: Result, pointwise: bool = True) -> xr.DataTree:
    """The draws, and whatever else ArviZ's own functions can use."""
    count = int(np.prod(in_chains(fit, np.arange(len(fit.draws))).shape))
    draws, rng = fit.evaluator.draws[:count], generator(fit, None)
    posterior = _parameters(fit, draws.coef.T.copy(), fit.group_draws.to_numpy(copy=True))
    posterior.update(_effects(fit))
    samples = {name: posterior[name] for name in SAMPLE}
    densities = {"coef": by_draw(fit, _log_prior_of_coef)}
    if fit.group_prior:
        densities["group"] = by_draw(fit, log_prior_density) - densities["coef"]
    log_prior = {name: (SAMPLE, in_chains(fit, values)) for name, values in densities.items()}
    groups = {"posterior": posterior, "log_prior": xr.Dataset(log_prior, samples)}
    sources = {"posterior": partial(Draws, draws.coef, draws.effects)}
    if fit.prior.proper:
        coef, seed = fit.prior.draw(rng, count), int(rng.integers(2**63))
        priors = fit.group_prior.terms if fit.group_prior else ()
        sds = [prior.draw(_stream(seed, k), 0, count)[0].T for k, prior in enumerate(priors)]
        groups["prior"] = _parameters(fit, coef.copy(), np.hstack([coef[:, :0], *sds]))
        sizes = [len(term.levels) for term in fit.design.groups]
        sources["prior"] = partial(_from_prior, coef, list(zip(priors, sizes, strict=True)), seed)
    # ArviZ would take design-based draws for the posterior of these rows, and mislead.
    if pointwise and not fit.design_based and fit.data is not None and fit.data.frames.in_memory:
        block = block_of(fit.data)
        groups |= _by_row(fit, block, sources, samples)
        for name in sources if fit.outcome.kind == "binomial" else ():
            mean = _mean_eta(fit.outcome.family, block, groups[name]["coef"].data)
            groups[name]["mean_linear_predictor"] = SAMPLE, mean
    for group in groups.values():
        group.attrs = {"inference_library": "bayeslogit"}
        if "chain" in group.dims:
            group.attrs["sample_dims"] = list(SAMPLE)
    return xr.DataTree.from_dict(groups)


def in_chains(fit: Result, values: Array) -> Array:
    """Split the first axis into equal chains, dropping the few independent draws left over."""
    chains = fit.chains if len(values) >= fit.chains else 1
    length = len(values) // chains
    return values[: chains * length].reshape(chains, length, *values.shape[1:])


def _log_prior_of_coef(fit: Result) -> Array:
    return np.zeros(len(fit.draws)) + fit.prior.log_density(fit.draws.to_numpy())


def _parameters(fit: Result, coef: Array, group: Array) -> xr.Dataset:
    """The coefficients, and any sds and correlations, from arrays with a row a draw."""
    coef = in_chains(fit, coef)
    coords = dict(zip(SAMPLE, map(np.arange, coef.shape), strict=False))
    found = xr.Dataset({"coef": ((*SAMPLE, "term"), coef)}, coords | {"term": list(fit.draws)})
    if fit.group_prior:
        found["group"] = (*SAMPLE, "parameter"), in_chains(fit, group)
        found.coords["parameter"] = list(fit.group_draws)
    return found


def _effects(fit: Result) -> dict[str, xr.DataArray]:
    """Each factor's effects, with the columns of all its terms. They are copied when first read."""
    found = {}
    for factor in dict.fromkeys(term.factor for term in fit.design.groups):
        own = [k for k, term in enumerate(fit.design.groups) if term.factor == factor]
        coords: dict[str, list[object]] = {
            f"level_{factor}": list(fit.design.groups[own[0]].levels),
            f"column_{factor}": [name for k in own for name in fit.design.groups[k].columns],
        }
        shape = (
            *in_chains(fit, np.arange(len(fit.draws))).shape,
            *(len(c) for c in coords.values()),
        )
        values = _lazy(
            partial(_joined_effects, [fit.level_effects[k] for k in own], shape), shape, float
        )
        found[f"effects_{factor}"] = xr.DataArray(xr.Variable((*SAMPLE, *coords), values), coords)
    return found


def _joined_effects(terms: list[Array], shape: tuple[int, ...]) -> Array:
    return np.concatenate(terms, dtype=float).T[: shape[0] * shape[1]].reshape(shape)


def _from_prior(coef: Array, terms: list[tuple[CovariancePrior, int]], seed: int) -> Draws:
    """The effects of that many levels, under the same sds as the export's `prior` has."""
    drawn = (prior.draw(_stream(seed, k), size, len(coef)) for k, (prior, size) in enumerate(terms))
    return Draws(coef.T, tuple(effects for _, effects in drawn))


def _stream(seed: int, term: int) -> np.random.Generator:
    return np.random.default_rng([seed, term])


def _mean_eta(family: Family, block: Block, coef: Array) -> Array:
    """Over the fitted cases, in a typical group.

    ArviZ's plots of sensitivity fail on a posterior of one variable.
    """
    shares = block.cases / block.cases.sum()
    offset = 0 if block.offset is None else shares @ block.offset
    return np.asarray(coef @ family.predictor.backward(block, shares) + offset)


def _by_row(
    fit: Result,
    block: Block,
    sources: Mapping[str, Callable[[], Draws]],
    samples: dict[str, xr.DataArray],
) -> dict[str, xr.Dataset]:
    """The groups with a column a row, but for the log likelihood of matched sets, which is by set.

    ArviZ knows no weights. So frequencies repeat a row, and powers multiply its log likelihood.
    """
    copies = None if fit.outcome.weighting == "power" else block.weights
    rows = pd.RangeIndex(len(block) if copies is None else int(copies.sum()), name="row")
    units, log_likelihood = rows, _log_likelihood
    if fit.outcome.strata is not None:
        sets = grouped(fit, fit.outcome.strata, None, fit)
        used = informative(block, sets.codes)
        units, log_likelihood = sets.labels[used].rename("set"), partial(_by_set, sets, used)

    def deferred(source: str, dtype: type, compute: Compute, index: pd.Index = rows) -> xr.Dataset:
        shape = (len(samples["chain"]), len(samples["draw"]), len(index))
        build = partial(_over_rows, compute, sources[source], fit.require_data(), shape)
        values = xr.Variable((*SAMPLE, index.name), _lazy(build, shape, dtype))
        return xr.Dataset({"y": values}, samples | {index.name: index})

    outcomes = _lazy(partial(_outcomes, block.successes, copies), (len(rows),), int)
    labels = {"levels": list(map(str, fit.outcome.levels))} if fit.outcome.levels else {}
    posterior_rng, prior_rng = generator(fit, None), generator(fit, None).spawn(1)[0]
    by_row = {
        "observed_data": xr.Dataset({"y": xr.Variable("row", outcomes, labels)}, {"row": rows}),
        "log_likelihood": deferred("posterior", float, log_likelihood, units),
        "posterior_predictive": deferred("posterior", int, partial(simulate, rng=posterior_rng)),
    }
    if "prior" in sources:
        by_row["prior_predictive"] = deferred("prior", int, partial(simulate, rng=prior_rng))
    return by_row


class _Deferred(xr.backends.BackendArray):
    """An array that is computed when it is first read, so that an export costs no memory."""

    def __init__(self, build: Callable[[], Array], shape: tuple[int, ...], dtype: type) -> None:
        self.build, self.shape, self.dtype = build, shape, np.dtype(dtype)

    @cached_property
    def values(self) -> Array:
        return self.build()

    def __getitem__(self, key: Any) -> Any:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, support, self.values.__getitem__)


def _lazy(build: Callable[[], Array], shape: tuple[int, ...], dtype: type) -> Any:
    array = indexing.LazilyIndexedArray(_Deferred(build, shape, dtype))
    return indexing.MemoryCachedArray(array)  # type: ignore[no-untyped-call]


def _over_rows(
    compute: Compute, draws: Callable[[], Draws], data: Dataset, shape: tuple[int, ...]
) -> Array:
    block = block_of(data)  # only now, so that a change to the rows since the export is noticed
    check_cells(shape[0] * shape[1], shape[2])
    if block.weights is not None and data.outcome.weighting != "power":
        copies = np.repeat(np.arange(len(block)), block.weights.astype(int))
        block = replace(block[copies], weights=None)
    return compute(Evaluator(data.outcome.family, draws()), block).reshape(shape)


def _log_likelihood(evaluator: Evaluator, block: Block) -> Array:
    values = evaluator.whole(block, evaluator.family.log_probability).T
    return values if block.weights is None else np.multiply(values, block.weights, out=values)


def _by_set(sets: Grouped, used: Array, evaluator: Evaluator, _: Block) -> Array:
    block, marginal = block_of(sets.data), Marginal(evaluator, {})
    tiles = whole_groups(sets.codes)
    return np.vstack([marginal.log_likelihood(block[t], sets.codes[t]) for t in tiles])[used].T


def _outcomes(successes: Array, copies: Array | None) -> Array:
    return np.repeat(successes.astype(int), 1 if copies is None else copies.astype(int))
