"""Refuse, naming the terms, where an estimate or a posterior does not exist."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayeslogit.core.estimation.collinearity import collinear
from bayeslogit.core.estimation.separation import separation
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.rows import Block, Rows
from bayeslogit.core.rows.coded import coded
from bayeslogit.errors import DataError, SeparationError, listed

REMEDY = "a proper prior, such as the default, with fit() or map()"


def require_mode(posterior: Posterior, terms: Sequence[str], wanted: str) -> None:
    """The terms that the prior leaves flat must be held in place by the data."""
    if posterior.prior.proper or not len(flat := np.flatnonzero(~posterior.prior.root.any(axis=0))):
        return
    rows = posterior.family.comparisons(posterior.rows)
    if len(flat) < rows.width:

        def flat_columns(block: Block) -> Block:
            return replace(block, x=block.x[:, flat])

        rows = replace(rows.seen_through(flat_columns), width=len(flat))
    names = [terms[column] for column in flat.tolist()]
    require_independent(rows, names, wanted)
    if infinite := separation(rows):
        signs = {np.inf: "+inf", -np.inf: "-inf"}
        found = listed(
            f"{names[c]} ({signs.get(sign, 'either sign')})" for c, sign in infinite.items()
        )
        firth = "; or firth()" if posterior.family.has_firth else ""
        raise SeparationError(
            f"There is no {wanted}: the data are separated, so that the fit improves for ever as "
            f"these terms grow: {found}. Use {REMEDY}{firth}."
        )


def require_independent(rows: Rows, terms: Sequence[str], wanted: str) -> None:
    if dependent := collinear(rows):
        wide = (
            f" ({rows.width:,} columns on {rows.count:,} rows)" if rows.count < rows.width else ""
        )
        raise DataError(
            f"There is no unique {wanted}, because these terms are collinear{wide}: "
            f"{listed(terms[c] for c in dependent)}. Drop or centre some, or use {REMEDY}."
        )


def require_sane_sizes(rows: Rows, terms: Sequence[str]) -> None:
    """Squares of the predictors and of their coefficients must fit in a float."""
    x = rows.pilot.x
    x = x[:: 1 + len(x) // 500]
    sizes = np.abs(x).max(axis=0) if (own := coded(x)) is None else own.largest()
    if len(odd := np.flatnonzero((sizes > 1e60) | ((sizes > 0) & (sizes < 1e-60)))):
        raise DataError(
            f"{terms[odd[0]]} has values of size {sizes[odd[0]]:.0e}, too extreme to compute with. "
            "Rescale it, or correct them."
        )
