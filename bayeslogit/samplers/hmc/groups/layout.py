"""Where each unknown sits in the vector of coefficients and effects."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayeslogit.core.priors.covariance import CovariancePrior
from bayeslogit.core.rows import Array

FEW_LEVELS = 32  # with more, the sd is known too well to change the coefficients' scale by much


class Term(NamedTuple):
    """One group term, such as ``(1 + x | site)``."""

    levels: int
    prior: CovariancePrior


class Batch(NamedTuple):
    """The effects of one column of one term: one for each level, and all with the same sd."""

    term: int
    column: int
    at: slice
    partners: range  # the earlier batches with which it is correlated


@dataclass(frozen=True)
class Layout:
    """The order of the unknowns ``w``: terms with few levels, coefficients, terms with many.

    Terms go from coarse to fine. The `core` is the part that is small enough for dense algebra:
    the first `few` batches, and the coefficients. Effects are in their priors' standard form.
    """

    terms: tuple[Term, ...]
    batches: tuple[Batch, ...]
    coefficients: slice
    few: int
    size: int

    @classmethod
    def of(
        cls, terms: Sequence[Term], width: int, orders: Sequence[Sequence[int]] = ()
    ) -> "Layout":
        """`orders` has the order of each term's columns, if that is not as given."""
        batches: list[Batch] = []
        end = 0
        for index, term in sorted(enumerate(terms), key=lambda pair: pair[1].levels):
            first = len(batches)
            for rank, column in enumerate(orders[index] if orders else range(term.prior.width)):
                start = end + (width if term.levels > FEW_LEVELS else 0)
                partners = range(first, first if term.prior.lkj is None else first + rank)
                batches.append(Batch(index, column, slice(start, start + term.levels), partners))
                end += term.levels
        few = [terms[b.term].levels for b in batches if terms[b.term].levels <= FEW_LEVELS]
        coefficients = slice(sum(few), sum(few) + width)
        return cls(tuple(terms), tuple(batches), coefficients, len(few), end + width)

    @property
    def core(self) -> int:
        return int(self.coefficients.stop)

    @cached_property
    def dtype(self) -> np.dtype:
        """The precision in which the effects are kept."""
        return np.result_type(*(term.prior.dtype for term in self.terms))

    def effects(self, w: Array) -> list[Array]:
        """Each term's effects as the user wrote it, as column x level x point."""
        return [
            np.einsum(
                "ij,jlp->ilp", term.prior.basis, [w[self.batches[i].at] for i in self.columns(k)]
            )
            for k, term in enumerate(self.terms)
        ]

    def columns(self, term: int) -> list[int]:
        """The indices of one term's batches, in the order in which its columns were given."""
        own = [index for index, batch in enumerate(self.batches) if batch.term == term]
        return sorted(own, key=lambda index: self.batches[index].column)
