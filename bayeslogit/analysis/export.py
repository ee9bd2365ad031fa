"""A fit in ArviZ's form."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from xarray.core import indexing

from bayeslogit.analysis.checks.predictive import generator, simulate
from bayeslogit.analysis.estimands.prediction import check_cells
from bayeslogit.analysis.evaluate import Evaluator
from bayeslogit.analysis.result import Result
from bayeslogit.analysis.subsets import block_of
from bayeslogit.core.draws import Draws
from bayeslogit.core.families import Family
from bayeslogit.core.rows import Array, Block
from bayeslogit.data.dataset import Dataset

SAMPLE = ("chain", "draw")

type Compute = Callable[[Evaluator, Block], Array]


def to_arviz(fit: Result, pointwise: bool = True) -> xr.DataTree:
    """The draws, and whatever else ArviZ's own functions can use."""
    draws = in_chains(fit, fit.draws.to_numpy(copy=True))
    chains, length, width = draws.shape
    samples = {"chain": np.arange(chains), "draw": np.arange(length)}
    coords = samples | {"term": list(fit.draws.columns)}
    log_prior = np.zeros(chains * length) + fit.prior.log_density(draws.reshape(-1, width))
    groups = {
        "posterior": xr.Dataset({"coef": ((*SAMPLE, "term"), draws)}, coords),
        "log_prior": xr.Dataset({"coef": (SAMPLE, log_prior.reshape(chains, length))}, samples),
    }
    if fit.prior.proper:
        prior = fit.prior.draw(generator(fit, None), chains * length).reshape(draws.shape)
        groups["prior"] = xr.Dataset({"coef": ((*SAMPLE, "term"), prior)}, coords)
    # ArviZ would take design-based draws for the posterior of these rows, and mislead.
    if pointwise and not fit.design_based and fit.data is not None and fit.data.frames.in_memory:
        block = block_of(fit.data)
        groups |= _by_row(fit, block, groups)
        for name in groups.keys() & {"posterior", "prior"}:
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


def _mean_eta(family: Family, block: Block, coef: Array) -> Array:
    """Over the fitted cases. ArviZ's plots of sensitivity fail on a posterior of one variable."""
    shares = block.cases / block.cases.sum()
    offset = 0 if block.offset is None else shares @ block.offset
    return np.asarray(coef @ family.predictor.backward(block, shares) + offset)


def _by_row(fit: Result, block: Block, groups: dict[str, xr.Dataset]) -> dict[str, xr.Dataset]:
    """The groups with a column a row.

    ArviZ knows no weights. So frequencies repeat a row, and powers multiply its log likelihood.
    """
    copies = None if fit.outcome.weighting == "power" else block.weights
    rows = pd.RangeIndex(len(block) if copies is None else int(copies.sum()))

    def deferred(source: str, dtype: type, compute: Compute) -> xr.Dataset:
        coef = groups[source]["coef"]
        build = partial(_over_rows, compute, coef.to_numpy(), fit.require_data(), len(rows))
        coords = {"chain": coef["chain"], "draw": coef["draw"], "row": rows}
        values = _lazy(build, (*coef.shape[:2], len(rows)), dtype)
        return xr.Dataset({"y": xr.Variable((*SAMPLE, "row"), values)}, coords)

    outcomes = _lazy(partial(_outcomes, block.successes, copies), (len(rows),), int)
    posterior_rng, prior_rng = generator(fit, None), generator(fit, None).spawn(1)[0]
    by_row = {
        "observed_data": xr.Dataset({"y": xr.Variable("row", outcomes)}, {"row": rows}),
        "log_likelihood": deferred("posterior", float, _log_likelihood),
        "posterior_predictive": deferred("posterior", int, partial(simulate, rng=posterior_rng)),
    }
    if "prior" in groups:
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


def _over_rows(compute: Compute, coef: Array, data: Dataset, count: int) -> Array:
    block = block_of(data)  # only now, so that a change to the rows since the export is noticed
    evaluator = Evaluator(data.outcome.family, Draws(coef.reshape(-1, coef.shape[-1]).T))
    check_cells(len(evaluator.draws), count)
    if block.weights is not None and data.outcome.weighting != "power":
        copies = np.repeat(np.arange(len(block)), block.weights.astype(int))
        block = replace(block[copies], weights=None)
    return compute(evaluator, block).reshape(*coef.shape[:2], count)


def _log_likelihood(evaluator: Evaluator, block: Block) -> Array:
    values = evaluator.whole(block, evaluator.family.log_probability).T
    return values if block.weights is None else np.multiply(values, block.weights, out=values)


def _outcomes(successes: Array, copies: Array | None) -> Array:
    return np.repeat(successes.astype(int), 1 if copies is None else copies.astype(int))
