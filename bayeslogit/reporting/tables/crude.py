"""A fit's model with one predictor alone, for the crude estimate beside the adjusted one.

All else stays: the rows, the outcome, the link, the weights, the offset, the clusters and the
matched sets. So do the groups, with their intercepts and any slopes of this predictor. A crude and
an adjusted estimate are then of one kind, and differ only by the other predictors.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from bayeslogit.core.priors import Prior
from bayeslogit.core.priors.covariance import CovariancePrior
from bayeslogit.core.priors.groups import GroupPrior
from bayeslogit.data.arrays.design import ArrayDesign
from bayeslogit.data.dataset import Dataset, frame_block
from bayeslogit.data.design import Design
from bayeslogit.data.formula.design import FormulaDesign
from bayeslogit.data.formula.terms import Term
from bayeslogit.data.frames import unused_name
from bayeslogit.fit import Fit
from bayeslogit.model import Model
from bayeslogit.pooling import joined

MOST_DRAWS = 20_000


def crude_fit(fit: Fit, variables: Collection[str]) -> Fit | None:
    """The fit with only these variables, or None if no term is made of them alone."""
    if fit.pooled:
        copies = list(filter(None, (crude_fit(copy, variables) for copy in fit.imputations)))
        return joined(copies) if copies else None
    data, design, sources = fit.require_data(), fit.design, list[int]()
    if isinstance(design, FormulaDesign):
        if not _own(design.parsed.terms, variables):
            return None
        alone, sources = _formula_alone(design, variables)
        frames = data.frames
    else:
        alone = _array_alone(fit, variables)
        frames = data.frames.map(partial(_with_ones, alone))
    blocks = frames.map(partial(frame_block, alone, data.outcome))
    rows = replace(data.rows, parts=blocks, width=len(alone.terms))
    data = Dataset(alone, data.outcome, data.tally, rows, lambda: frames)
    model = Model.on(data, _prior(fit, data.terms), _group_prior(fit, alone, sources))
    return model.fit(draws=min(len(fit.draws), MOST_DRAWS), seed=fit.seed)


def _own(terms: Sequence[Term], variables: Collection[str]) -> tuple[Term, ...]:
    """The terms in these variables alone or, if they are only in interactions, their parts."""
    left = (tuple(p for p in term if set(p.variables) <= set(variables)) for term in terms)
    parts = sorted(dict.fromkeys(filter(None, left)), key=len)
    return tuple([term for term in parts if term in terms] or parts)


def _formula_alone(design: FormulaDesign, variables: Collection[str]) -> tuple[Design, list[int]]:
    """The smaller design, and the position in the whole one of each of its group terms."""
    parsed, groups = design.parsed, {}
    for k, group in enumerate(parsed.groups):
        terms = [t for t in group.formula.terms if all({*p.variables} <= {*variables} for p in t)]
        if terms:
            groups[k] = group._replace(formula=replace(group.formula, terms=tuple(terms)))
    parsed = replace(
        parsed,
        terms=((), *_own(parsed.terms, variables)),
        groups=tuple(groups.values()),
        reserved=(*parsed.reserved, *design.variables),  # so the groups keep their columns' names
    )
    known = {name: design.variables[name] for name in parsed.variables}
    levels = {key: grouping.levels for key, grouping in design.groupings.items()}
    alone = FormulaDesign(parsed, known, design.state, design.offset, levels, design.implied)
    return alone, list(groups)


def _array_alone(fit: Fit, variables: Collection[str]) -> Design:
    design = fit.design
    known = {name: design.variables[name] for name in variables}
    if fit.outcome.family.implies_intercept:
        return ArrayDesign(list(known), None, design.offset, known)
    own = design.intercept
    ones = unused_name("Intercept", design.terms) if own is None else design.terms[own]
    return ArrayDesign([ones, *known], 0, design.offset, known)


def _with_ones(design: Design, frame: pd.DataFrame) -> pd.DataFrame:
    return frame if design.intercept is None else frame.assign(**{design.terms[0]: 1.0})


def keeps_prior(fit: Fit, terms: Collection[str]) -> bool:
    """Whether a crude model of these terms takes over a stated prior, and not the default."""
    return fit.prior.call is not None and set(terms) <= set(fit.terms)


def _prior(fit: Fit, terms: Sequence[str]) -> Prior | None:
    """The stated prior's margin for these terms. Only its normal laws can tie terms together."""
    if not keeps_prior(fit, terms):
        return None
    prior, places = fit.prior, {term: j for j, term in enumerate(fit.terms)}
    kept = [places.pop(term) for term in terms]
    dropped = prior.root[:, list(places.values())]
    normal, free = np.isinf(prior.df), ~dropped.any(axis=1)
    both, tied = np.column_stack([prior.root[:, kept], prior.centre]), dropped[normal & ~free]
    tied = tied[:, tied.any(axis=0)]
    beyond = np.linalg.qr(tied, mode="complete")[0][:, tied.shape[1] :]
    laws = np.vstack([both[free], beyond.T @ both[normal & ~free]])
    df = np.append(prior.df[free], np.full(beyond.shape[1], np.inf))
    return Prior(laws[:, :-1], laws[:, -1], df, prior.description, prior.call)


def _group_prior(fit: Fit, alone: Design, sources: Sequence[int]) -> GroupPrior | None:
    """The same laws, for the sds and correlations that are left."""
    if fit.group_prior is None or not sources:
        return None
    terms = []
    for k, term in zip(sources, alone.groups, strict=True):
        whole, columns = fit.group_prior.terms[k], fit.design.groups[k].columns
        kept = [columns.index(name) if name in columns else 0 for name in term.columns]
        basis = whole.basis[np.ix_(kept, kept)]
        basis = basis if len(set(kept)) == len(kept) else np.diag(basis.diagonal())
        powers = tuple(whole.powers[j] for j in kept)
        terms.append(CovariancePrior(basis, powers, whole.lkj if term.correlated else None))
    return replace(fit.group_prior, terms=tuple(terms))
