"""Conditional logistic regression: which rows of each matched set are its cases."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations, groupby
from typing import Any, NamedTuple

import numpy as np

from bayeslogit.core.families.conditional import Conditional
from bayeslogit.core.families.family import Family, Matcher
from bayeslogit.core.families.logit import Logit
from bayeslogit.core.families.loss_function import LossFunction
from bayeslogit.core.families.rivals import Rivals
from bayeslogit.core.priors import Prior
from bayeslogit.core.rows import ABSENT, Array, Block, Rows, stack
from bayeslogit.core.rows.parts import InMemory
from bayeslogit.errors import DataError

MOST_WORK = 100_000  # a set's size times its cases, or its controls if they are fewer
WORTH_LISTING = 4  # choices of the cases, for each step of the recursion that they replace
MOST_CELLS = 2**20  # in the recursion over some sets and draws


class Sets(NamedTuple):
    """Sets of about the same size, a row each, with their cases first.

    `rows` are the members' positions in the user's block, and -1 pads a smaller set. A set with
    more cases than controls is `turned`: its controls come first, with their signs changed.
    """

    block: Block
    rows: Array
    turned: Array


class Pairs(Logit):
    """A pair is one logistic row: an event at the case's predictors less the control's."""

    has_firth = False


class Matched(Family):
    """Each set has an intercept of its own, which its number of cases conditions away."""

    link, title, scale, unit = "logit", "conditional logistic", "log odds", 1.0
    has_odds_ratios = implies_intercept = True

    def mean(self, eta: Array) -> Array:
        raise _no_risks()

    def complement(self, eta: Array) -> Array:
        raise _no_risks()

    def linear(self, probability: Array) -> Array:
        raise _no_risks()

    def log_probability(self, block: Block, eta: Array) -> Array:
        raise _no_risks()

    def simulate(self, block: Block, eta: Array, rng: np.random.Generator) -> Array:
        """Which rows of whole sets are the cases, given how many each set has."""
        return _cases(block, eta, partial(Conditional().simulate, rng=rng)).astype(int)

    def expected(self, block: Block, eta: Array) -> Array:
        return _cases(block, eta, Conditional().residuals) / block.cases[:, None]

    def joint_log_probability(self, block: Block, eta: Array, starts: Array) -> Array:
        total = np.zeros((len(starts), eta.shape[1]))
        for found, draws, own in _by_set(block, eta):
            places = np.searchsorted(starts, found.rows[:, 0], "right") - 1
            np.subtract.at(total[:, draws], places, Conditional().by_set(found.block, own))
        return total

    def matcher(self, block: Block) -> Matcher:
        sets, loss = [found.block for found in sets_of(block)], Conditional()

        def survivors(coef: Array, rng: np.random.Generator) -> Array:
            for one in (some[i : i + 1] for some in sets for i in range(len(some))):
                taken = loss.simulate(one, loss.predictor.forward(one, coef.T), rng)
                if not len(coef := coef[taken[: int(one.successes[0]), 0].all(axis=0)]):
                    break
            return coef

        return survivors

    def likelihood(self, rows: Rows) -> tuple[Rows, LossFunction]:
        blocks = [found.block for found in sets_of(rows.sample(rows.count))]
        count = sum(map(len, blocks))
        work = sum(block.x.shape[1] * block.successes.sum() for block in blocks)
        shapes = [shape for block in blocks for shape in _by_shape(block)]
        choices = sum(len(b) * math.comb(b.x.shape[1], int(b.successes[0])) for b in shapes)
        if choices == 2 * count:
            pairs = stack(shapes)
            assert pairs.offset is not None
            plain = Block(-pairs.x[:, 1], np.ones(count), offset=-pairs.offset[:, 1])
            return replace(Rows.of(plain), resolution=rows.resolution), Pairs()
        loss: LossFunction = Conditional(work / count)
        if choices <= WORTH_LISTING * int(work):
            listed = sorted(map(_other_choices, shapes), key=lambda block: block.x.shape[1])
            alike = groupby(listed, lambda block: max(block.x.shape[1], 4).bit_length())
            blocks, loss = [stack(list(some)) for _, some in alike], Rivals(choices / count - 1)
        size = max(block.x.shape[1] for block in blocks)
        return Rows(InMemory(blocks), count, rows.width, rows.resolution, growth=size), loss

    def default_from(self, binary: Prior) -> Prior:
        """The slopes' prior, whatever the intercept."""
        root, centre = binary.intercept_apart()
        lines = tuple(line.split(", Normal")[0] for line in binary.description)
        return Prior(root[1:, 1:], centre[1:], binary.df[1:], lines)

    def twin(self, block: Block, eta: Any) -> tuple[Any, dict[str, Any]]:
        raise _no_risks()

    def observe(self, block: Block, eta: Any) -> None:
        """The cases' odds, over the sum of the same product for every choice of as many rows."""
        import pymc as pm
        import pytensor.tensor as pt

        total = 0
        for found in sets_of(block):
            cases = found.block.successes.astype(int)
            own = np.where(found.turned, -1, 1)[:, None] * eta[found.rows]
            is_case = np.arange(found.rows.shape[1]) < cases[:, None]
            own -= (own * is_case).sum(axis=1, keepdims=True) / cases[:, None]
            odds, sums = pt.exp(own) * (found.rows >= 0), []
            earlier = pt.ones_like(odds)
            for _ in range(cases.max()):  # sums over the choices that end at each row
                ending = pt.cumsum(odds * earlier, axis=1)
                sums.append(ending[:, -1])
                earlier = pt.concatenate([0 * ending[:, :1], ending[:, :-1]], axis=1)
            total -= pt.log(pt.stack(sums)[cases - 1, np.arange(len(cases))]).sum()
        pm.Potential("y", total)


def sets_of(block: Block) -> list[Sets]:
    """The sets that have both outcomes. Trials and weights count a row that many times."""
    assert block.sets is not None
    codes = np.unique(block.sets, return_inverse=True)[1]
    cases, sizes = (np.bincount(codes, n).astype(int) for n in (block.events, block.cases))
    turned, fewer = 2 * cases > sizes, np.minimum(cases, sizes - cases)
    if (work := sizes * fewer).max() > MOST_WORK:
        raise DataError(
            f"A matched set has {cases[work.argmax()]:,} cases among {sizes[work.argmax()]:,}, "
            "too many to condition on. Sets this large need no conditioning: leave out strata=, "
            "and put their column in the formula as a factor or a group term."
        )
    # A member for each case and each control, sorted by set, with the rarer outcome first.
    used = fewer[codes] > 0
    counts = np.concatenate([block.events * used, (block.cases - block.events) * used])
    is_control, rows = np.divmod(np.repeat(np.arange(len(counts)), counts.astype(int)), len(block))
    rows = rows[np.lexsort((is_control != turned[codes[rows]], codes[rows]))]
    sizes *= fewer > 0
    starts = np.cumsum(sizes) - sizes
    # Padding may double a set, or fill up to 8 rows. Sets with one case are much quicker.
    kinds = np.where(fewer > 0, 2 * np.ceil(np.log2(np.maximum(sizes, 8))) + (fewer > 1), 0)
    found = []
    for kind in np.unique(kinds[kinds > 0]):
        chosen = np.flatnonzero(kinds == kind)
        places = np.arange(sizes[chosen].max())
        inside = places < sizes[chosen, None]
        members = np.where(inside, rows[(starts[chosen, None] + places) * inside], -1)
        found.append(_centred(block, members, fewer[chosen], turned[chosen]))
    return found


def _centred(block: Block, rows: Array, cases: Array, turned: Array) -> Sets:
    """Measured from the cases' mean, a set's loss is just the log of its sum over all choices."""
    offset = np.zeros(len(block)) if block.offset is None else block.offset
    both = np.column_stack([block.x[rows.ravel()], offset[rows.ravel()]]).reshape(*rows.shape, -1)
    both = (both - both[:, :1]) * np.where(turned, -1.0, 1.0)[:, None, None]
    shares = (np.arange(rows.shape[1]) < cases[:, None]) / cases[:, None]
    both -= np.einsum("ik,ikj->ij", shares, both)[:, None]
    both[rows < 0] = np.append(np.zeros(block.x.shape[1]), -ABSENT)
    return Sets(Block(both[..., :-1], cases.astype(float), offset=both[..., -1]), rows, turned)


def _by_shape(block: Block) -> Iterator[Block]:
    """Yield the sets of each size and number of cases, without their padding."""
    assert block.offset is not None
    sizes = np.count_nonzero(block.offset > -ABSENT / 2, axis=1)
    shapes = sizes + block.successes * (block.x.shape[1] + 1)
    for shape in np.unique(shapes):
        sets = np.flatnonzero(shapes == shape)
        members = sets, slice(sizes[sets[0]])
        yield Block(block.x[members], block.successes[sets], offset=block.offset[members])


def _other_choices(block: Block) -> Block:
    """Sets of one shape as `Rivals`: the totals of every other choice of as many cases."""
    assert block.offset is not None
    choices = np.array([*combinations(range(block.x.shape[1]), int(block.successes[0]))][1:])
    x, offset = (sum(each[:, rows] for rows in choices.T) for each in (block.x, block.offset))
    return Block(np.asarray(x), np.zeros(len(block)), offset=np.asarray(offset))


def _by_set(block: Block, eta: Array) -> Iterator[tuple[Sets, slice, Array]]:
    """Yield sets of about one size, some draws, and their eta as `Conditional` takes it."""
    for found in sets_of(block):
        rows, cases = found.rows.T, found.block.successes
        shares = (np.arange(len(rows))[:, None] < cases) / cases
        step = max(MOST_CELLS // int(rows.size * (cases.max() + 1)), 1)
        for draws in (slice(start, start + step) for start in range(0, eta.shape[1], step)):
            own = eta[rows, draws] * np.where(found.turned, -1, 1)[:, None]
            own -= np.einsum("ms,msd->sd", shares, own)
            own[rows < 0] = -ABSENT
            yield found, draws, own


def _cases(block: Block, eta: Array, taken: Callable[[Block, Array], Array]) -> Array:
    """Each row's number of cases. `taken` gives each member's chance of being one, or a draw."""
    total = np.repeat(block.events[:, None], eta.shape[1], axis=1)  # as in a set of one outcome
    for found, draws, own in _by_set(block, eta):
        inside, chosen = found.rows.T >= 0, taken(found.block, own) * 1.0
        chosen[:, found.turned] = 1 - chosen[:, found.turned]
        rows = found.rows.T[inside]
        if block.single:
            total[rows, draws] = chosen[inside]
        else:  # a row stands for several members
            total[rows, draws] = 0
            np.add.at(total[:, draws], rows, chosen[inside])
    return total


def _no_risks() -> DataError:
    return DataError(
        "Matched sets give no absolute risks, as each set's own risk is conditioned away. Use "
        "odds_ratios(), or predict() for each row's chance of being its set's case."
    )
