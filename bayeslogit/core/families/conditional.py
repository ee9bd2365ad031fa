"""The loss of matched sets: the log of a sum over all ways to choose that many cases.

With one case that is a softmax. With several, it is the recursion of Gail, Lubin and Rubinstein
(1981, Biometrika 68): the choices of r among the first j rows either take row j or do not.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from bayeslogit.core.families import softmax
from bayeslogit.core.families.loss_function import Derivatives, LossFunction
from bayeslogit.core.families.stacked import Stacked
from bayeslogit.core.linalg import gram
from bayeslogit.core.rows import ABSENT, Array, Block, Rows, stack
from bayeslogit.core.rows.parts import InMemory

CELLS = 2**18  # of the recursion, in work at once
SAFE = 1e280  # a set's sum is at least one, so while all are below this, no underflow counts


class Conditional(LossFunction):
    """A row is a set, measured from its cases' mean, and its outcome is their number."""

    link, unit, predictor = "logit", 1.0, Stacked()

    def __init__(self, work: float = 0) -> None:
        """`work` is a set's mean size times cases."""
        self.cost = 0.7 * work

    @np.errstate(over="ignore")
    def loss(self, block: Block, eta: Array) -> Array:
        if block.successes.max() > 1:
            return self.careful_loss(block, eta)
        return softmax.summed_logs(block, softmax.total_odds(eta, baseline=False))

    def careful_loss(self, block: Block, eta: Array) -> Array:
        return np.asarray(self.by_set(block, eta).sum(axis=0))

    def by_set(self, block: Block, eta: Array) -> Array:
        """Each set's loss."""
        if block.successes.max() == 1:
            return softmax.log_total(eta, baseline=False)
        return np.asarray(_in_turn(_log_sums, block, eta)[0])

    def residuals(self, block: Block, eta: Array) -> Array:
        """These are the members' chances of being among the cases."""
        if block.successes.max() == 1:
            return softmax.chances(eta, baseline=False)
        return _in_turn(_inclusions, block, eta).astype(eta.dtype, copy=False)

    def simulate(self, block: Block, eta: Array, rng: np.random.Generator) -> Array:
        """Which members are the cases."""
        if block.successes.max() == 1:
            chosen = softmax.choose(softmax.chances(eta, baseline=False), rng)
            return np.equal.outer(np.arange(len(eta)), chosen)
        takes, taken = _recursion(block.successes.astype(int), eta)[1], np.empty(eta.shape, bool)
        left = np.broadcast_to(block.successes.astype(int), eta.shape[:0:-1]).T.copy()
        for j in reversed(range(len(eta))):
            chance = np.take_along_axis(takes[j], left[None], axis=0)[0]
            taken[j] = rng.random(left.shape) < chance
            left -= taken[j]
        return taken

    def expand(self, block: Block, coef: Array, dtype: DTypeLike = float) -> Derivatives:
        """The Hessian is the variance of the cases' total x, summed over the choices in turn."""
        x, width = block.x.swapaxes(0, 1), len(coef)
        cases = block.successes.astype(int)
        loss, takes = _recursion(cases, self.predictor.forward(block, coef))
        weights = _visits(cases, takes) * takes * (1 - takes)
        means, hessian = np.zeros((*takes.shape[1:], width)), np.zeros((width, width))
        for row, take, weight in zip(x, takes, weights, strict=True):
            change = means[:-1] + row - means[1:]
            hessian += gram(change.reshape(-1, width), weight[1:].ravel())
            means[1:] += take[1:, :, None] * change
        gradient = means[cases, np.arange(len(block))].sum(axis=0)
        return loss.sum(), gradient, hessian, weights.sum()

    def comparisons(self, rows: Rows) -> Rows:
        pairs = stack(rows.sum(lambda block: [_cases_against_controls(block)]))
        return replace(rows, parts=InMemory([pairs]), count=len(pairs), view=None, growth=1)


def _in_turn(work: Callable[[Array, Array], Array], block: Block, eta: Array) -> Array:
    """Apply `work` to a few columns at a time, each of them one set at one point."""
    flat = eta.reshape(len(eta), -1).astype(float, copy=False)
    cases = np.repeat(block.successes.astype(int), flat.shape[1] // len(block))
    step = max(CELLS // (len(eta) * cases.max()), 256 if cases.max() < 32 else 64)
    found = [work(cases[i : i + step], flat[:, i : i + step]) for i in range(0, len(cases), step)]
    return np.hstack(found).reshape(-1, *eta.shape[1:])


@np.errstate(over="ignore", invalid="ignore")
def _log_sums(cases: Array, eta: Array) -> Array:
    """The loss, by the recursion on plain odds unless those grow too large."""
    sums = np.zeros((cases.max() + 1, len(cases)))
    sums[0] = 1
    for j, odds in enumerate(np.exp(eta)):
        sums[1 : j + 2] += sums[:-1][: j + 1] * odds
    if not sums.max() < SAFE:
        return _recursion(cases, eta)[0][None]
    return np.asarray(np.log(sums[cases, np.arange(len(cases))]))[None]


@np.errstate(over="ignore", invalid="ignore")
def _partial_sums(cases: Array, eta: Array) -> tuple[Array, Array]:
    """The odds, and ``sums[j, r]`` over the choices of r among the first j. They may overflow."""
    odds, sums = np.exp(eta), np.empty((len(eta) + 1, cases.max() + 1, *eta.shape[1:]))
    sums[0], sums[:, 0] = 0, 1
    for before, after, row in zip(sums, sums[1:], odds, strict=False):
        np.multiply(before[:-1], row, out=after[1:])
        after[1:] += before[1:]
    return odds, sums


def _inclusions(cases: Array, eta: Array) -> Array:
    """The loss's gradient, by running that recursion backwards."""
    (odds, sums), own = _partial_sums(cases, eta), (cases, np.arange(len(cases)))
    if not sums[-1].max() < SAFE:
        takes = _recursion(cases, eta)[1]
        return np.asarray((_visits(cases, takes) * takes).sum(axis=1))
    later, slopes = np.zeros(sums.shape[1:]), np.empty(eta.shape)
    later[own] = 1
    for j in reversed(range(len(eta))):
        np.einsum("ri,ri->i", later[1:], sums[j, :-1], out=slopes[j])
        later[:-1] += later[1:] * odds[j]
    return np.asarray(slopes * odds / sums[-1][own])


def _recursion(cases: Array, eta: Array) -> tuple[Array, Array]:
    """The loss and `takes`, by the recursion in logs if plain odds would overflow.

    ``takes[j, r]`` is the chance that member j is a case, given r cases among the members up to j.
    """
    odds, sums = _partial_sums(cases, eta)
    if sums[-1].max() < SAFE:
        takes = np.zeros_like(sums[1:])
        np.multiply(sums[:-1, :-1], odds[:, None], out=takes[:, 1:])
        loss = np.log(sums[-1, cases, np.arange(len(cases))])
        return loss, np.divide(takes, sums[1:], out=takes, where=takes > 0)
    sums = np.full((cases.max() + 1, *eta.shape[1:]), -1e300)
    sums[0], takes = 0, np.zeros((len(eta), *sums.shape))
    for row, take in zip(eta, takes, strict=True):
        taking = sums[:-1] + row
        sums[1:] = np.logaddexp(sums[1:], taking)
        np.exp(taking - sums[1:], out=take[1:])
    return sums[cases, np.arange(len(cases))], takes


def _visits(cases: Array, takes: Array) -> Array:
    """``visits[j, r]``: the chance that just r of the cases are among the members up to j."""
    visits = np.zeros(takes.shape)
    visits[-1, cases, np.arange(len(cases))] = 1
    for j in range(len(takes) - 1, 0, -1):
        taken = visits[j] * takes[j]
        visits[j - 1] = visits[j] - taken
        visits[j - 1, :-1] += taken[1:]
    return visits


def _cases_against_controls(block: Block) -> Block:
    assert block.offset is not None
    is_case = np.arange(block.x.shape[1]) < block.successes[:, None]
    is_control = ~is_case & (block.offset > -ABSENT / 2)
    sets, case, control = np.nonzero(
        is_case[:, : int(block.successes.max()), None] & is_control[:, None]
    )
    return Block(block.x[sets, case] - block.x[sets, control], np.ones(len(sets)))
