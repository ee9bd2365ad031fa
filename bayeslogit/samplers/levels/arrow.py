"""The posterior in terms of ``r``, an effect for each level, and ``g``, the few shared unknowns.

Its Hessian is then an arrow: diagonal, but for the rows and columns of ``g``. The last entry of
``g`` is always one, so that offsets and the prior's centre need no terms of their own.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayeslogit.core.families.binomial import Binomial
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.priors import Prior
from bayeslogit.core.rows import Array, Block, Indexed
from bayeslogit.core.rows.coded import MANY_LEVELS, coded
from bayeslogit.core.rows.merging import merged
from bayeslogit.core.rows.sums import MOST_HELD

MOST_SHARED = 150
PINNED = 1e26  # the precision of an effect that is zero, but for rounding


class Coding(NamedTuple):
    """Where the effects go among the user's coefficients.

    Rows with none of the `columns` are one more level. Its effect is the `intercept`, from which
    the others are then measured. Without that it is zero.
    """

    columns: Array
    intercept: int | None

    def add(self, effects: Array, coef: Array) -> Array:
        """Add to `coef`, in place."""
        adjacent = (np.diff(self.columns) == 1).all()  # a slice spares two copies
        at = slice(self.columns[0], self.columns[-1] + 1) if adjacent else self.columns
        coef[at] += effects[:-1]
        if self.intercept is not None:
            coef[at] -= effects[-1]
            coef[self.intercept] += effects[-1]
        return coef

    def by_effects(self, by_coef: Array) -> Array:
        """The transpose of that map."""
        own = by_coef[self.columns]
        last = 0 * own[0] if self.intercept is None else by_coef[self.intercept] - own.sum(axis=0)
        return np.vstack([own, last])


@dataclass(frozen=True)
class ArrowPosterior:
    """The rows are sorted by level, and their linear predictors are ``block.x @ g + r[codes]``.

    The user's coefficients are ``basis @ g``, plus ``r`` as `coding` says. The prior's energy is

        (g' core g + diagonal' r^2 + |loose' r|^2) / 2 + r' cross g.

    `loose` is all that ties the levels together, such as a weak prior on their mean. The effects
    are near their `middle` where ``g`` is zero.
    """

    family: Binomial
    block: Block
    codes: Array
    coding: Coding
    basis: Array
    core: Array
    cross: Array
    diagonal: Array
    loose: Array
    middle: Array

    @classmethod
    def of(cls, posterior: Posterior, mode: Array) -> "ArrowPosterior | None":
        """With the `mode` at zero. None if the model does not have this shape."""
        rows, family, prior = posterior.rows, posterior.family, posterior.prior
        if rows.width < MANY_LEVELS or (own := coded(rows.pilot.x)) is None:
            return None
        columns, _, values = own.factors[0]
        shared = np.delete(np.arange(rows.width), columns)
        if values is not None or not suits(posterior, len(shared)):
            return None
        assert isinstance(family, Binomial)
        block = rows.sample(rows.count)
        own = coded(block.x)
        assert own is not None
        x, codes = np.asarray(block.x[:, shared], float), own.factors[0].codes
        eta, root = family.predictor.forward(block, mode), prior.root

        # A prior that singles out the reference level makes the intercept a shared unknown.
        coding, basis = Coding(columns, None), np.zeros((rows.width, len(shared)))
        basis[shared, np.arange(len(shared))] = 1
        for ones in np.flatnonzero((x == 1).all(axis=0))[:1]:
            two = np.eye(len(columns) + 1, 2, 1 - len(columns))  # another level, and the reference
            even = Coding(columns, int(shared[ones]))
            other, reference = ((root @ even.add(two, np.zeros((rows.width, 2)))) ** 2).sum(axis=0)
            if reference <= 10 * other:
                coding, basis[even.intercept] = even, -(means := x.mean(axis=0))
                x, basis = np.delete(x - means, ones, axis=1), np.delete(basis, ones, axis=1)
        if (found := _diagonal_and_rest(prior, coding)) is None:
            return None
        diagonal, tight, loose = found

        # Badly scaled columns would lose their digits in the products below.
        white = np.linalg.inv(np.linalg.qr(np.vstack([x, root @ basis]), mode="r"))
        # What `tight` takes from the diagonal, new unknowns give back: each is Normal(tight' r, 1).
        added, count = x.shape[1] + np.arange(tight.shape[1]), len(white) + tight.shape[1]
        white = np.pad(white, ((0, 0), (0, len(added))))
        x, basis = np.column_stack([x @ white, eta]), np.column_stack([basis @ white, mode])
        laws = root @ basis
        laws[:, count] -= prior.centre
        core, cross = laws.T @ laws, coding.by_effects(root.T @ laws)
        core[added, added], cross[:, added] = 1, -tight

        prior_parts = core, cross, diagonal, loose
        arrow = cls(family, *by_level(block, x, codes), coding, basis, *prior_parts, 0 * diagonal)
        return arrow._untied()

    def tightening(self) -> Array:
        """The `diagonal` is to be multiplied by ``exp(tightening @ g)``."""
        return np.zeros(len(self.core))

    def own_energy(self, shared: Array) -> tuple[Array, Array, Array]:
        """The energy that is free of the effects, its gradient and its Hessian."""
        gradient = self.core @ shared
        return 0.5 * (shared * gradient).sum(axis=0), gradient, self.core

    def parameters(self, shared: Array, effects: Array) -> tuple[Array, Array]:
        """The user's parameters; and apart from them, any groups' effects."""
        return self.coding.add(effects, self.basis @ shared), effects[:0]

    def log_prior_mass(self) -> float:
        """The log of the integral of a proper prior's unscaled density, without its 2 pi's."""
        solved, log_determinant = _solve(self.diagonal, self.loose, self.cross[:, :-1])
        rest = np.linalg.slogdet(self.core[:-1, :-1] - self.cross[:, :-1].T @ solved)[1]
        return -0.5 * float(log_determinant + rest)

    def curvatures(self) -> tuple[Array, Array]:
        """At the mode: of each row's loss, and of each level's energy."""
        by_row = self.family.derivatives(self.block, self.block.x[:, -1] + self.middle[self.codes])[
            2
        ]
        return by_row, np.bincount(self.codes, by_row, len(self.diagonal)) + self.diagonal

    def _untied(self) -> "ArrowPosterior":
        """Measure each effect from where it follows ``g`` to, near the mode."""
        x, (by_row, own) = self.block.x, self.curvatures()
        sums = [np.bincount(self.codes, column * by_row, len(own)) for column in x.T]
        follow = -_solve(own, self.loose, np.transpose(sums) + self.cross)[0]
        follow[:, -1] = 0
        cross = self.cross + self.diagonal[:, None] * follow + self.loose @ (self.loose.T @ follow)
        return replace(
            self,
            block=replace(self.block, x=x + follow[self.codes]),
            basis=self.coding.add(follow, self.basis.copy()),
            core=self.core + self.cross.T @ follow + follow.T @ cross,
            cross=cross,
        )


def suits(posterior: Posterior, shared: int) -> bool:
    """Whether the levels' laws are log-concave, and the rows can be held with that many columns."""
    rows, simple = (
        posterior.rows,
        isinstance(posterior.family, Binomial) and posterior.prior.gaussian,
    )
    return simple and rows.parts.in_memory and shared <= min(MOST_SHARED, MOST_HELD // rows.count)


def by_level(block: Block, x: Array, codes: Array) -> tuple[Block, Array]:
    """The rows with other columns, sorted by their `codes` and merged; and those codes."""
    indexed = (Indexed(codes, np.ones((len(x), 1))),)
    block = merged(replace(block, x=x, offset=None, indexed=indexed), True, codes)
    return replace(block, indexed=()), block.indexed[0].codes.astype(np.intp)


def _solve(diagonal: Array, loose: Array, right: Array) -> tuple[Array, float]:
    """By Woodbury's identity, for ``diag(diagonal) + loose loose'``. Also its log determinant."""
    scaled = loose / diagonal[:, None]
    small = np.eye(loose.shape[1]) + loose.T @ scaled
    solved = right / diagonal[:, None] - scaled @ np.linalg.solve(small, scaled.T @ right)
    return solved, float(np.log(diagonal).sum() + np.linalg.slogdet(small)[1])


def _diagonal_and_rest(prior: Prior, coding: Coding) -> tuple[Array, Array, Array] | None:
    """The effects' precision as ``diag(d) - tight tight' + loose loose'``, if it is that."""
    if (found := prior.on_levels(coding.columns)) is None:
        return None
    own, vectors, sizes = found
    diagonal = np.append(own, PINNED if coding.intercept is None else own[0])
    vectors = np.pad(vectors, ((0, 1), (0, 0)))
    if coding.intercept is not None:  # the reference level's row and column add two to the rank
        last = np.eye(len(diagonal), 1, -len(own))
        moved = prior.root @ coding.add(last, np.zeros((prior.root.shape[1], 1)))
        edge = coding.by_effects(prior.root.T @ moved)
        edge[-1] = (edge[-1] - diagonal[-1]) / 2
        size = float(np.linalg.norm(edge)) or 1.0
        axes, parts = np.linalg.qr(np.hstack([vectors, edge + size * last, edge - size * last]))
        sizes, turn = np.linalg.eigh(parts * np.append(sizes, [0.5 / size, -0.5 / size]) @ parts.T)
        vectors = axes @ turn
    rest, least = vectors * np.sqrt(np.abs(sizes)), 1e-10 * own.min()
    return diagonal, rest[:, sizes < -least], rest[:, sizes > least]
