"""The map from nearly standard normal ``x`` to ``w``, given ``theta``: one batch after another.

Given what comes before it, a batch's effects have the prior ``u = mean + spread * e``, with ``e``
standard normal. With what comes after it integrated out, the stand-in for the loss is
``h u^2 / 2 - pull u`` for each effect, where the pull is linear in what comes before. Then ``e`` is
normal with sd ``r = (1 + h spread^2)^(-1/2)``, and

    e = r^2 spread (pull - h mean) + r x.

That is the non-centred form for a level with little data, and the centred form for one with much.
The Jacobian from ``x`` to ``e`` is the product of the ``r``, so the effects' prior and the Jacobian
together have the energy ``sum(e^2 / 2 - log r)``. Nothing is divided by a spread, which may vanish.
Any ``h`` and pull give the same posterior: they decide only how close ``x`` is to standard normal.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array

from bayeslogit.core.rows import Array
from bayeslogit.samplers.hmc.groups.covariance import Cholesky
from bayeslogit.samplers.hmc.groups.layout import Layout
from bayeslogit.samplers.hmc.groups.maps import column_sums, in_single


@dataclass(frozen=True)
class Stage:
    """One batch's ``h``, and its pull: ``shift + dense @ w[:k] + sparse @ w[core:start]``.

    A batch of few levels works along orthogonal `axes`, which leave its prior as it is and make its
    ``h`` diagonal. One of them is the levels' mean, about which an intercept leaves no information.
    """

    h: Array
    shift: Array
    dense: Array
    sparse: csr_array | None = None
    axes: Array | None = None

    def pull(self, w: Array) -> Array:
        reach = self.dense.shape[1]
        if not reach:
            return self.shift
        pull: Array = self.dense.dot(w[:reach])
        pull += self.shift
        if self.sparse is not None:
            pull += self.sparse @ w[reach : reach + self.sparse.shape[1]]
        return pull

    def pass_back(self, by_pull: Array, by_w: Array) -> None:
        """Add to the gradient by ``w`` what reaches it through the pull."""
        if reach := self.dense.shape[1]:
            by_w[:reach] += self.dense.T.dot(by_pull)
        if self.sparse is not None:
            by_w[reach : reach + self.sparse.shape[1]] += self._transposed @ by_pull

    @cached_property
    def _transposed(self) -> csc_array | None:
        return None if self.sparse is None else self.sparse.T

    def to_levels(self, values: Array) -> Array:
        return values if self.axes is None else self.axes.dot(values)

    def to_axes(self, values: Array) -> Array:
        return values if self.axes is None else self.axes.T.dot(values)


class Step(NamedTuple):
    """Along a stage's axes: ``e``, its mean, ``r^2`` and ``r``. And ``e`` by level."""

    e: Array
    centre: Array
    variance: Array
    r: Array
    by_level: Array


@dataclass(frozen=True)
class Stages:
    """A stage for each batch. The coefficients are ``linear.pull(w) + root @ x``."""

    layout: Layout
    stages: list[Stage]
    linear: Stage
    root: Array

    def single(self, points: int) -> "Stages":
        """The same in single precision, and for that many points at once."""
        linear, *stages = (in_single(s, points, "h", "shift") for s in [self.linear, *self.stages])
        return Stages(self.layout, stages, linear, self.root.astype(np.float32))

    def forward(self, x: Array, factor: Cholesky) -> tuple[Array, list[Step]]:
        layout, w = self.layout, np.empty_like(x)
        steps: list[Step] = []
        for index in range(len(self.stages) + 1):
            if index == layout.few:
                w[layout.coefficients] = self.linear.pull(w) + self.root @ x[layout.coefficients]
            if index == len(self.stages):
                break
            at = layout.batches[index].at
            mean = self._prior_mean(index, factor, [step.by_level for step in steps])
            centre, variance, r = self._conditional(index, w, mean, factor)
            e = r * x[at]
            e += centre
            steps.append(Step(e, centre, variance, r, self.stages[index].to_levels(e)))
            np.multiply(steps[-1].by_level, factor.spreads[index], out=w[at])
            if mean is not None:
                w[at] += mean
        return w, steps

    def inverse(self, w: Array, factor: Cholesky) -> Array:
        x, at = np.empty_like(w), self.layout.coefficients
        x[at] = np.linalg.solve(self.root, w[at] - self.linear.pull(w))
        es: list[Array] = []
        for index, batch in enumerate(self.layout.batches):
            mean = self._prior_mean(index, factor, es)
            centre, _, r = self._conditional(index, w, mean, factor)
            es.append((w[batch.at] - (0 if mean is None else mean)) / factor.spreads[index])
            x[batch.at] = (self.stages[index].to_axes(es[-1]) - centre) / r
        return x

    def backward(self, by_w: Array, factor: Cholesky, steps: list[Step]) -> Cholesky:
        """The chain rule, last stage first, for `energy(steps)` plus a function of ``w``.

        `by_w` comes as that function's gradient, and is overwritten with the whole gradient by
        ``x``. The slopes by log spread and by loading are returned.
        """
        layout = self.layout
        slopes = Cholesky(np.empty_like(factor.spreads), [[] for _ in steps])
        from_partners: dict[int, Array] = {}
        for index in reversed(range(len(steps) + 1)):
            if index < len(steps):
                self._step_back(index, by_w, factor, steps, slopes, from_partners)
            if index == layout.few:
                self.linear.pass_back(by_w[layout.coefficients], by_w)
                by_w[layout.coefficients] = self.root.T @ by_w[layout.coefficients]
        return slopes

    def _step_back(
        self,
        index: int,
        by_w: Array,
        factor: Cholesky,
        steps: list[Step],
        slopes: Cholesky,
        from_partners: dict[int, Array],
    ) -> None:
        batch, stage, spread = self.layout.batches[index], self.stages[index], factor.spreads[index]
        e, centre, variance, r, _ = steps[index]
        by_u = stage.to_axes(by_w[batch.at])
        through_u = by_u * spread
        by_e = through_u + e
        if index in from_partners:
            by_e += stage.to_axes(from_partners[index])
        # By log spread, log r has the slope r^2 - 1, and so e has r^2 (centre + e) - e.
        slope = centre + e
        slope *= variance
        slope -= e
        slope *= by_e
        through_u *= e
        slope += through_u
        slope -= variance
        slopes.spreads[index] = column_sums(slope) + len(e)
        if stage.dense.shape[1]:
            by_pull = by_e * variance
            by_pull *= spread
            stage.pass_back(by_pull, by_w)
            if batch.partners:
                by_mean = stage.to_levels(by_u - stage.h * by_pull)
            for other, loading in zip(batch.partners, factor.loadings[index], strict=True):
                slopes.loadings[index].append(column_sums(by_mean * steps[other].by_level))
                from_partners[other] = from_partners.get(other, 0) + loading * by_mean
        np.multiply(by_e, r, out=by_w[batch.at])

    def _prior_mean(self, index: int, factor: Cholesky, es: list[Array]) -> Array | None:
        if not (partners := self.layout.batches[index].partners):
            return None
        first, *others = (a * es[j] for j, a in zip(partners, factor.loadings[index], strict=True))
        return sum(others, first)

    def _conditional(
        self, index: int, w: Array, mean: Array | None, factor: Cholesky
    ) -> tuple[Array, Array, Array]:
        """The mean, variance and sd of a batch's ``e`` under the stand-in."""
        stage, spread = self.stages[index], factor.spreads[index]
        variance = stage.h * (spread * spread)
        variance += 1
        np.divide(1, variance, out=variance)
        pull = stage.pull(w)
        centre = variance * (pull if mean is None else pull - stage.h * stage.to_axes(mean))
        centre *= spread
        return centre, variance, np.sqrt(variance)


def energy(steps: list[Step]) -> Array:
    """Of the effects' prior and the Jacobian."""
    first, *others = (column_sums(step.e * step.e - np.log(step.variance)) for step in steps)
    return 0.5 * sum(others, first)
