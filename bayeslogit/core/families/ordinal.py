"""Ordered outcomes: ``link(P(Y <= k)) = cutpoint[k] - x @ coef``, as in R's polr and clm."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from bayeslogit.core.families.between import Between, quick_log_between
from bayeslogit.core.families.between_bounds import BoundedBetween
from bayeslogit.core.families.binomial import Binomial
from bayeslogit.core.families.family import Family
from bayeslogit.core.families.loss_function import LossFunction
from bayeslogit.core.families.two_losses import TwoLosses
from bayeslogit.core.predictor import Predictor
from bayeslogit.core.priors import Prior
from bayeslogit.core.priors.ordered import Ordered
from bayeslogit.core.rows import ABSENT, Array, Block, Rows
from bayeslogit.core.rows.merging import merged_levels
from bayeslogit.errors import DataError, listed


class Cutpoints(Predictor):
    """A linear predictor for each cutpoint. They are the last coefficients."""

    sign = -1

    def forward(self, block: Block, coef: Array) -> Array:
        width = block.x.shape[1]
        return np.asarray(coef[width:, None] - super().forward(block, coef[:width]))

    def twin(self, x: Any, coef: Any, shift: Any) -> Any:
        return coef[x.shape[1] :, None] - (x @ coef[: x.shape[1]] + shift)


class Ordinal(Family):
    """At each cutpoint, whether the outcome is at or below it follows the `binary` family.

    `names` are the levels from the lowest up, and `empty` those that no case has.
    """

    implies_intercept = True
    predictor = Cutpoints()
    levels: int

    def __init__(self, binary: Binomial, names: Sequence[str], empty: Sequence[str] = ()) -> None:
        self.binary, self.names, self.empty, self.levels = binary, names, empty, len(names)
        self.link, self.unit, self.scale = binary.link, binary.unit, binary.scale
        self.title, self.has_odds_ratios = f"ordinal {binary.title}", binary.has_odds_ratios

    def mean(self, eta: Array) -> Array:
        tails, is_low = self.binary.nearer_tail(eta), np.signbit(eta)
        result = np.empty((len(eta) + 1, *eta.shape[1:]), eta.dtype)
        result[:-1], result[-1] = tails, 0
        result[1:] -= tails
        # The level in which eta changes its sign lacks the one that `nearer_tail` took away.
        result -= np.diff(is_low.view(np.int8), axis=0, prepend=np.int8(1), append=np.int8(0))
        return result

    def mean_of(self, level: int, eta: Array) -> Array:
        """It takes only the level's own cutpoints."""
        return np.asarray(self.mean(eta[max(level - 1, 0) : level + 1])[min(level, 1)])

    def complement(self, eta: Array) -> Array:
        result = np.zeros((self.levels, *eta.shape[1:]))
        result[1:] += self.binary.mean(eta.copy())
        result[:-1] += self.binary.complement(eta)
        return result

    def linear(self, probability: Array) -> Array:
        return self.binary.linear(probability)

    def log_probability(self, block: Block, eta: Array) -> Array:
        level, rows = block.successes.astype(int), np.arange(len(block))
        own = eta[[np.minimum(level, len(eta) - 1), level - 1], rows]
        own[0, level == len(eta)], own[1, level == 0] = ABSENT, -ABSENT
        return quick_log_between(self.binary, own)

    def simulate(self, block: Block, eta: Array, rng: np.random.Generator) -> Array:
        return np.asarray((self.binary.linear(rng.random(eta.shape[1:])) > eta).sum(axis=0))

    def likelihood(self, rows: Rows) -> tuple[Rows, LossFunction]:
        kind = BoundedBetween if isinstance(self.binary, TwoLosses) else Between
        between = kind(self.binary, self.levels)
        paired = merged_levels(rows).seen_through(between.paired)
        return replace(paired, width=rows.width + self.levels - 1, growth=2), between

    def terms(self, columns: Sequence[str]) -> tuple[str, ...]:
        return (*columns, *(f"{lower}|{upper}" for lower, upper in pairwise(self.names)))

    def default_from(self, binary: Prior) -> Prior:
        """Given the slopes, each cutpoint has the prior of minus the intercept."""
        root, centre = binary.intercept_apart()
        count, slopes = self.levels - 1, len(root) - 1
        laws = [*range(1, len(root)), *[0] * count]  # the slopes', then the intercept's repeated
        cutpoints = np.vstack([np.zeros((slopes, count)), -root[0, 0] * np.eye(count)])
        root, df = np.hstack([root[laws, 1:], cutpoints]), np.full(len(laws), np.inf)
        lines = tuple(f"{line} at each cutpoint" for line in binary.description)
        return Prior(root, centre[laws], df, lines)

    def restricted(self, prior: Prior) -> Prior:
        """A level without cases would shrink to nothing at the mode, so the prior holds it open."""
        if self.levels == 2:
            return prior
        middle = self.names[1:-1]
        ordered = Ordered.of(prior, np.array([float(name in self.empty) for name in middle]))
        if not ordered.counts.any():
            return ordered
        line = (
            f"times 1 - exp(-gap) for the gap of each level without cases "
            f"({listed(name for name in middle if name in self.empty)}), so no Bayes factor"
        )
        return replace(ordered, description=tuple(dict.fromkeys([*prior.description, line])))

    def require_estimable(self) -> None:
        if empty := [name for name in self.names[1:-1] if name in self.empty]:
            raise DataError(
                f"There is no maximum-likelihood estimate, as no case has level {listed(empty)}. "
                "Leave it out of levels=, or use map()."
            )

    def twin(self, block: Block, eta: Any) -> tuple[Any, dict[str, Any]]:
        import pymc as pm
        import pytensor.tensor as pt

        log_odds = pt.pad(self.binary.twin_log_odds(eta.T), ((0, 0), (1, 1)), constant_values=0)
        upper, lower = log_odds[:, 1:], log_odds[:, :-1]
        first, last = np.eye(self.levels)[[0, -1]]
        ends = (1 - last) * pt.softplus(-upper) + (1 - first) * pt.softplus(lower)
        gaps = pt.switch(first + last, 1e30, abs(upper - lower))
        return pm.Categorical, {"logit_p": pt.log1mexp(-gaps) - ends}
