"""Ordinal, multinomial and matched problems, with likelihoods straight from their definitions."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from hypothesis import strategies as st
from scipy import special

import bayeslogit as bl
from tests.links import LAWS, LOG_CHANCES

ORDINAL = ["logit", "probit", "cloglog"]  # an ordinal problem's kind is its link
MATCHED = ["pairs", "one case", "several cases"]
KINDS = [*ORDINAL, "multinomial", *MATCHED]


@dataclass(frozen=True)
class Problem:
    kind: str
    x: np.ndarray
    y: np.ndarray
    levels: int = 2
    sets: np.ndarray | None = None
    weights: np.ndarray | None = None
    offset: np.ndarray | None = None

    @property
    def width(self):
        columns = self.x.shape[1]
        if self.kind == "multinomial":
            return columns * (self.levels - 1)
        return columns + (self.levels - 1) * (self.kind in ORDINAL)

    @property
    def options(self):
        if self.kind in MATCHED:
            return {"strata": self.sets, "weights": self.weights, "offset": self.offset}
        shared = {"levels": range(self.levels), "weights": self.weights, "offset": self.offset}
        if self.kind == "multinomial":
            return shared | {"family": "multinomial"}
        return shared | {"family": "ordinal", "link": self.kind}

    def model(self, prior=None, **options):
        return bl.Model.from_arrays(self.x, self.y, prior=prior, **self.options | options)

    def repeated(self):
        rows = np.repeat(np.arange(len(self.y)), self.weights)
        sets, offset = (None if a is None else a[rows] for a in (self.sets, self.offset))
        return Problem(self.kind, self.x[rows], self.y[rows], self.levels, sets, None, offset)

    def eta(self, coef):
        return coef[..., : self.x.shape[1]] @ self.x.T + (0 if self.offset is None else self.offset)

    def in_order(self, coef):
        cutpoints = coef[..., self.x.shape[1] :] if self.kind in ORDINAL else coef[..., :0]
        return (np.diff(cutpoints) > 0).all(axis=-1)

    @np.errstate(all="ignore")
    def log_likelihood(self, coef):
        """At points whose last axis is the coefficients."""
        if self.kind in MATCHED:
            return (
                self._conditional(coef)
                if self.weights is None
                else self.repeated()._conditional(coef)
            )
        weights = np.ones(len(self.y)) if self.weights is None else self.weights
        if self.kind == "multinomial":
            logs = special.log_softmax(self._by_level(coef), axis=-2)
            return logs[..., self.y, np.arange(len(self.y))] @ weights
        ends = np.full((*coef.shape[:-1], 1), np.inf)
        edges = np.concatenate([-ends, coef[..., self.x.shape[1] :], ends], axis=-1)
        upper, lower = (edges[..., self.y + k] - self.eta(coef) for k in (1, 0))
        below, above = LOG_CHANCES[self.kind]
        left = below(upper) + np.log(-np.expm1(below(lower) - below(upper)))
        right = above(lower) + np.log(-np.expm1(above(upper) - above(lower)))
        right = np.where(above(lower) > -np.inf, right, -np.inf)
        return np.where(self.in_order(coef), np.where(lower < 0, left, right) @ weights, -np.inf)

    def _by_level(self, coef):
        eta = coef.reshape(*coef.shape[:-1], self.levels - 1, -1) @ self.x.T
        return np.concatenate([0 * eta[..., :1, :], eta], axis=-2)

    def _choices(self):
        """Each set's rows, and every way to choose as many as it has cases."""
        for one in np.unique(self.sets):
            rows = np.flatnonzero(self.sets == one)
            yield rows, np.array([*combinations(rows, self.y[rows].sum())], int)

    def _conditional(self, coef):
        eta = self.eta(coef)
        sums = (special.logsumexp(eta[..., all].sum(-1), axis=-1) for _, all in self._choices())
        return eta @ self.y - sum(sums)

    def simulated(self, coef, rng):
        """The same rows with new outcomes. Matched sets keep their numbers of cases."""
        if self.kind == "multinomial":
            eta = self._by_level(coef)
            return replace(self, y=(eta + rng.gumbel(size=eta.shape)).argmax(axis=0))
        eta = self.eta(coef)
        if self.kind in ORDINAL:
            latent = eta + LAWS[self.kind].rvs(size=len(eta), random_state=rng)
            return replace(self, y=np.searchsorted(coef[self.x.shape[1] :], latent))
        y = np.zeros(len(eta), int)
        for _, choices in self._choices():
            y[choices[(eta[choices].sum(axis=1) + rng.gumbel(size=len(choices))).argmax()]] = 1
        return replace(self, y=y)

    def prior_draws(self, rng, count, sd):
        coef = rng.normal(0, sd, (count, self.width))
        if self.kind in ORDINAL:
            coef[:, self.x.shape[1] :].sort(axis=1)
        return coef


def problem(kind, rows, columns, levels=3, seed=0, tails=100, extras=False):
    """Every level has cases. `extras` are frequencies and, where it has a meaning, an offset."""
    rng = np.random.default_rng(seed)
    x = rng.standard_t(tails, (rows, columns))
    weights = rng.integers(1, 3, rows) if extras else None
    offset = rng.normal(0, 1, rows) if extras and kind != "multinomial" else None
    if kind in MATCHED:
        sizes = np.resize({"pairs": [2], "one case": [3, 2, 9]}.get(kind, [4, 5, 3]), rows)
        sets = np.repeat(np.arange(rows), sizes)[:rows]
        place = np.arange(rows) - np.searchsorted(sets, sets)
        y = (place < 1 + (kind == "several cases")) * 1
        found = Problem(kind, x, y, 2, sets, None, offset)
        found = found.simulated(rng.normal(0, 0.7, columns), rng)
        weights = None if kind == "pairs" or not extras else np.where(found.y, 1, weights)
        return replace(found, weights=weights)
    found = Problem(kind, x, np.zeros(rows, int), levels, None, weights, offset)
    found = found.simulated(found.prior_draws(rng, 1, 0.7)[0], rng)
    found.y[:levels] = np.arange(levels)
    return found


@st.composite
def awkward_problems(draw, kind):
    """Few rows or many, far-out values, rare levels, and priors from tight to vague."""
    found = problem(
        kind,
        rows=draw(st.sampled_from([6, 30, 200])),
        columns=draw(st.integers(1, 3)),
        levels=draw(st.integers(2, 5)),
        seed=draw(st.integers(0, 10**6)),
        tails=draw(st.sampled_from([1.5, 5, 100])),
        extras=draw(st.booleans()),
    )
    return found, draw(st.sampled_from([0, 1])), draw(st.sampled_from([0.3, 2.5, 30]))
