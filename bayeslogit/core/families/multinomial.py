"""Unordered outcomes: ``log(P(level) / P(first)) = x @ coef[level]``."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from bayeslogit.core.families import softmax
from bayeslogit.core.families.family import Family
from bayeslogit.core.families.loss_function import Bounded, Derivatives, Forms, LossFunction, View
from bayeslogit.core.families.rivals import Rivals
from bayeslogit.core.linalg import gram
from bayeslogit.core.predictor import Predictor, by_row
from bayeslogit.core.priors import Prior
from bayeslogit.core.rows import Array, Block, Rows
from bayeslogit.core.rows.coded import coded
from bayeslogit.core.rows.merging import merged_levels
from bayeslogit.errors import DataError

MOST_STACKED = 24  # coefficients, up to which `Rivals` are quicker than columns that levels share


@dataclass(frozen=True, eq=False)
class ByLevel(Predictor):
    """The same columns for each of `count` levels, with coefficients ``origin + basis @ z``."""

    count: int
    origin: Array | None = None
    basis: Array | None = None

    def forward(self, block: Block, coef: Array) -> Array:
        if coef.ndim == 1:
            return self.forward(block, coef[:, None])[..., 0]
        if self.origin is not None and self.basis is not None:
            coef = (self.origin[:, None] + self.basis @ coef).astype(coef.dtype, copy=False)
        return self.by_level(block, coef)

    def by_level(self, block: Block, coef: Array) -> Array:
        """eta at points in columns, from each level's own coefficients."""
        return np.asarray(block.x @ coef.reshape(self.count, block.x.shape[1], -1))

    def backward(self, block: Block, residuals: Array) -> Array:
        if residuals.ndim == 2:
            return self.backward(block, residuals[..., None])[:, 0]
        gradient = (block.x.T @ residuals).reshape(-1, residuals.shape[2])
        return np.asarray(gradient if self.basis is None else self.basis.T @ gradient)

    def as_rivals(self, block: Block) -> Block:
        """Each row's other levels less its own, with a column for every coefficient."""
        basis = np.eye(self.count * block.x.shape[1]) if self.basis is None else self.basis
        levels, rows = _own(block)

        def less_own(values: Array) -> Array:
            """The first level takes the place of the row's own."""
            own = np.zeros(values.shape[1:])
            own[rows], values[levels, rows] = values[levels, rows], 0
            values -= own
            return values.swapaxes(0, 1)

        x = less_own(self.by_level(block, basis))
        offset = self.forward(block, np.zeros(len(basis)))
        return replace(block, x=x, successes=np.zeros(len(block)), offset=less_own(offset))

    def packed(self, block: Block, sign: Array | float, dtype: DTypeLike) -> Block:
        return replace(block, x=block.x.astype(dtype))

    def packed_points(self, z: Array, dtype: DTypeLike) -> Array:
        return z.astype(dtype)

    def sds(self, block: Block) -> Array:
        assert self.basis is not None
        roots = np.linalg.qr(self.basis.reshape(self.count, block.x.shape[1], -1).mT, mode="r")
        return np.asarray(np.linalg.norm(block.x @ roots.mT, axis=2).max(axis=0))

    def twin(self, x: Any, coef: Any, shift: Any) -> Any:
        return coef.reshape((self.count, -1)) @ x.T


class Multinomial(Family):
    """`names` are the levels. The first is the reference, and each other has its coefficients."""

    link, title, scale, unit = "logit", "multinomial logistic", "log odds", 1.0
    has_odds_ratios = True
    levels: int

    def __init__(self, names: Sequence[str]) -> None:
        self.names, self.levels, self.predictor = names, len(names), ByLevel(len(names) - 1)

    def mean(self, eta: Array) -> Array:
        result = np.empty((self.levels, *eta.shape[1:]), eta.dtype)
        result[0], result[1:] = 0, eta
        return softmax.chances(result, baseline=False)

    def complement(self, eta: Array) -> Array:
        return np.tensordot(1 - np.eye(self.levels), self.mean(eta), 1)

    def linear(self, probability: Array) -> Array:
        raise DataError(
            "An unordered outcome has no single curve to solve for a dose. Use curve(), or fit "
            "one level as a yes/no outcome."
        )

    def log_probability(self, block: Block, eta: Array) -> Array:
        level = block.successes.astype(int)
        own = eta[level - 1, np.arange(len(block))]
        own[level == 0] = 0
        return np.asarray(own - softmax.log_total(eta, baseline=True))

    def simulate(self, block: Block, eta: Array, rng: np.random.Generator) -> Array:
        return softmax.choose(self.mean(eta), rng)

    def likelihood(self, rows: Rows) -> tuple[Rows, LossFunction]:
        count = self.levels - 1
        return replace(merged_levels(rows), width=rows.width * count), Choice(ByLevel(count))

    def terms(self, columns: Sequence[str]) -> tuple[str, ...]:
        return tuple(f"{name} ~ {column}" for name in self.names[1:] for column in columns)

    def default_from(self, binary: Prior) -> Prior:
        """Levels are exchangeable: the log odds of any two have a yes/no outcome's prior."""
        count = self.levels - 1
        mixing = np.sqrt(2) * (np.eye(count) - 1 / (self.levels + np.sqrt(self.levels)))
        root = np.kron(mixing, binary.root)
        lines = tuple(f"{line}, between any two levels" for line in binary.description)
        return Prior(root, np.zeros(len(root)), np.full(len(root), np.inf), lines)

    def twin(self, block: Block, eta: Any) -> tuple[Any, dict[str, Any]]:
        import pymc as pm

        return pm.Categorical, {"logit_p": pm.math.concatenate([0 * eta[:1], eta]).T}


class Choice(Bounded):
    """The multinomial loss, on the columns that its levels share."""

    link, unit = "logit", 1.0
    most_width = Rivals.most_width
    predictor: ByLevel

    def __init__(self, predictor: ByLevel) -> None:
        self.predictor, self.cost = predictor, 0.6 * predictor.count + 0.4
        wide = predictor.basis is not None and len(predictor.basis) > self.most_width
        self.roughness = np.inf if wide else Rivals.roughness  # its cubic would cost more than HMC

    @np.errstate(over="ignore")
    def loss(self, block: Block, eta: Array) -> Array:
        gain = _gain(block, eta)
        return np.asarray(softmax.summed_logs(block, softmax.total_odds(eta)) - gain)

    def careful_loss(self, block: Block, eta: Array) -> Array:
        return np.asarray(np.dot(block.cases, softmax.log_total(eta, True)) - _gain(block, eta))

    def residuals(self, block: Block, eta: Array) -> Array:
        expected = softmax.chances(eta, baseline=True)
        if not block.single:
            expected *= by_row(block.cases, eta[0])
        levels, rows = _own(block)
        expected[levels, rows] -= by_row(block.cases[rows], eta[0])
        return expected

    def expand(self, block: Block, coef: Array, dtype: DTypeLike = float) -> Derivatives:
        eta, (rows, width) = self.predictor.forward(block, coef), block.x.shape
        total = softmax.log_total(eta, baseline=True)
        loss = np.dot(block.cases, total) - _gain(block, eta)
        chances = np.exp(np.maximum(eta - total, -230))  # never quite zero, to keep some curvature
        others = (1 - np.eye(len(eta))) @ chances + np.exp(-np.minimum(total, 230))
        observed = (block.successes == np.arange(1, len(eta) + 1)[:, None]) * block.cases
        residuals = (block.cases - observed) * chances - observed * others
        if coded(block.x) is None:
            spread = (chances.T[..., None] * block.x[:, None]).reshape(rows, -1)
            hessian = -gram(spread, block.cases)
        else:
            pairs = -block.cases * chances * chances[:, None]
            hessian = np.block([[np.asarray(gram(block.x, w)) for w in each] for each in pairs])
        own = block.cases * chances * others
        for level, weights in enumerate(own):  # these blocks would lose digits by subtraction
            corner = slice(level * width, (level + 1) * width)
            hessian[corner, corner] = gram(block.x, weights)
        if (basis := self.predictor.basis) is not None:
            hessian = basis.T @ hessian @ basis
        return loss, self.predictor.backward(block, residuals), hessian, own.sum()

    def comparisons(self, rows: Rows) -> Rows:
        count = self.predictor.count
        return replace(rows.seen_through(partial(_against_each_other_level, count)), growth=count)

    def in_coordinates(self, origin: Array, basis: Array) -> tuple[LossFunction, View]:
        """The columns are whitened once for all levels, which keeps the digits of timestamps."""
        count = self.predictor.count
        by_level = basis.reshape(count, -1, len(origin))
        shared = np.linalg.qr(by_level.mT.reshape(-1, by_level.shape[1]), mode="r").T
        rest = np.linalg.solve(shared, by_level).reshape(basis.shape)
        centre = np.linalg.solve(shared, origin.reshape(count, -1).T).T.ravel()
        return Choice(ByLevel(count, centre, rest)), partial(_moved, shared)

    def factorised(self, rows: Rows, prior: Prior) -> tuple[Rows, LossFunction, Prior] | None:
        count = self.predictor.count
        if rows.width > MOST_STACKED:
            return None
        stacked = replace(rows.seen_through(ByLevel(count).as_rivals), growth=count)
        return stacked, Rivals(count), prior

    def floor(self, block: Block, scale: Array, radii: Array) -> Array:
        return Rivals(self.predictor.count).floor(self.predictor.as_rivals(block), scale, radii)

    def cubic(self, block: Block, reach: float) -> Forms:
        return Rivals(self.predictor.count).cubic(self.predictor.as_rivals(block), reach)


def _own(block: Block) -> tuple[Array, Array]:
    """Where each row's own level is in eta, unless it is the first."""
    rows = np.flatnonzero(block.successes)
    return block.successes[rows].astype(int) - 1, rows


def _gain(block: Block, eta: Array) -> Array:
    """At each point, the sum over cases of their own level's eta."""
    levels, rows = _own(block)
    return np.asarray(np.dot(block.cases[rows], eta[levels, rows]))


def _moved(columns: Array, block: Block) -> Block:
    return replace(block, x=block.x @ columns)


def _against_each_other_level(count: int, block: Block) -> Block:
    """An event for each case's own level beating each other one."""
    rivals = ByLevel(count).as_rivals(block).x.swapaxes(0, 1)
    x = np.negative(rivals, out=rivals).reshape(-1, rivals.shape[2])
    return Block(x, np.ones(len(x)))
