"""Which coefficients can grow for ever without making any row fit worse.

An event at x asks for x . b >= 0 of such a direction b, and a non-event for x . b <= 0. Together
those constraints make a cone, and the maximum-likelihood estimate exists when that is only zero.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bayeslogit.core.estimation.collinearity import (
    collinear,
    plainly_independent,
    span,
    within_levels,
)
from bayeslogit.core.estimation.irls import newton
from bayeslogit.core.families.logit import Logit
from bayeslogit.core.linalg import condition, gram, unit_rows, whitener
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.rows import Array, Block, Rows
from bayeslogit.core.rows.coded import Coded, coded
from bayeslogit.errors import DataError


def unidentified(rows: Rows) -> dict[int, str]:
    """The columns whose coefficients the data alone cannot hold in place, and why."""
    reasons = dict.fromkeys(collinear(rows), "collinear") | dict.fromkeys(
        separation(rows), "separated"
    )
    return dict(sorted(reasons.items()))


def separation(rows: Rows) -> dict[int, float]:
    """The columns with no finite estimate: inf, -inf, or nan where either sign will do."""
    # More rows only add constraints, so a few of them usually settle the matter.
    few = rows.pilot.thinned((400 + 6 * rows.width) / len(rows.pilot))
    if coded(few.x) is not None:
        if (found := _among_levels(rows)) is not None:
            return found
    elif _overlap_is_proved(Rows.of(few)) or (
        few is not rows.pilot and _overlap_is_proved(Rows.of(rows.pilot))
    ):
        return {}
    columns = span(rows)
    if not columns.basis.size:
        return {}
    zero = max(1e-8, 20 * columns.rounding)  # products of unit vectors below this are rounding
    known = _constraints(few, columns.basis)
    while True:
        signs, witnesses = _infinite_terms(known, unit_rows(columns.basis), zero)
        if not signs or not len(
            broken := _most_broken(rows, columns.basis, witnesses, known, zero)
        ):
            # A dependence among columns lets each of them take either sign.
            return {c: np.nan if c in columns.collinear else sign for c, sign in signs.items()}
        known = np.vstack([known, broken])


def _among_levels(rows: Rows) -> dict[int, float] | None:
    """`_pure_levels`, less columns that are collinear, as a level's own measurement would be."""
    if plainly_independent(rows) or (redundancy := within_levels(rows)) is None:
        return _pure_levels(rows)
    kept = np.delete(np.arange(rows.width), redundancy.spare)
    fewer = rows.seen_through(lambda block: replace(block, x=block.x[:, kept]))
    if (found := _pure_levels(replace(fewer, width=len(kept)))) is None:
        return None
    found = {int(kept[column]): sign for column, sign in found.items()}
    if not found.keys().isdisjoint(redundancy.collinear):
        found |= dict.fromkeys(redundancy.collinear, np.nan)
    return dict(sorted(found.items()))


def _pure_levels(rows: Rows) -> dict[int, float] | None:
    """The answer, if it is only that some of many levels have one outcome alone.

    The other rows must overlap. That leaves the pure levels free, each towards its own outcome.
    """
    if (x := coded(rows.pilot.x)) is None:
        return None

    def parts(block: Block) -> Coded:
        own = coded(block.x)
        assert own is not None
        return own

    def count_ones(block: Block) -> Array:
        return np.array([(parts(block).dense == value).sum(axis=0) for value in (0, 1)])

    zeros, ones = rows.sum(count_ones, keeps_codes=True)
    constant = ones == rows.count
    binary = np.flatnonzero((zeros + ones == rows.count) & (zeros > 0) & (ones > 0))
    factors = [marks.columns for marks in x.factors if marks.values is None]
    factors += list(x.at[binary, None])

    def codes(block: Block) -> list[Array]:
        own = parts(block)
        marked = [marks.codes for marks in own.factors if marks.values is None]
        return marked + list((own.dense[:, binary].T == 0).astype(int))

    def count(amounts: Callable[[Block], Array], block: Block) -> tuple[Array, ...]:
        sizes, amount = (len(columns) + 1 for columns in factors), amounts(block)
        return tuple(map(np.bincount, codes(block), [amount] * len(factors), sizes))

    def present(amounts: Callable[[Block], Array]) -> list[Array]:
        return [total > 0 for total in rows.sum(partial(count, amounts), keeps_codes=True)]

    def purities(block: Block) -> Array:
        """How many pure levels each row is in."""
        each = (np.abs(sign)[own] for sign, own in zip(signs, codes(block), strict=True))
        return sum(each, np.zeros(len(block)))

    events, failures = present(lambda b: b.events), present(lambda b: b.events < b.cases)
    signs = [1.0 * some - others for some, others in zip(events, failures, strict=True)]
    up, down, dropped = np.zeros((3, rows.width), bool)
    apart = present(lambda block: purities(block) == 1)
    for columns, sign, alone in zip(factors, signs, apart, strict=True):
        own, reference = sign[:-1], sign[-1]
        if sign[~alone].any() or (reference and (own.all() or constant.sum() != 1)):
            return None  # pure levels that share all their rows can make up for each other
        up[columns], down[columns], dropped[columns] = own > 0, own < 0, own != 0
        if reference:  # it moves by the intercept, which all the other levels undo
            (up if reference > 0 else down)[x.at[constant]] = True
            (down if reference > 0 else up)[columns] = True
            dropped[columns[np.argmin(own != 0)]] = True
    kept = np.flatnonzero(~dropped)

    def mixed(block: Block) -> Block:
        block = block[purities(block) == 0]
        return replace(block, x=block.x[:, kept])

    left = int(rows.sum(lambda block: np.sum(purities(block) == 0), keeps_codes=True))
    if not _overlap_is_proved(replace(rows.seen_through(mixed), count=left, width=len(kept))):
        return None
    either = np.where(up & down, np.nan, np.where(up, np.inf, -np.inf))
    return {column: float(either[column]) for column in np.flatnonzero(up | down).tolist()}


def _overlap_is_proved(rows: Rows) -> bool:
    """Prove from a fit's residuals that the cone is zero, if they allow it.

    Give the constraints a_i weights u_i >= 0. For b in the cone, g . b = sum u_i a_i . b is at
    least the root of sum (u_i a_i . b)^2 = b' G b. No b but zero can do that if g' G^-1 g < 1.
    The cone does not depend on the link, so a logistic fit supplies the weights for all of them.
    """
    if not 0 < rows.width <= rows.count:
        return False
    plain, logit = rows.seen_through(_plain), Logit()
    start = np.zeros(rows.width)
    coef = newton(Posterior.of(plain, logit), start, steps=12, tolerance=0.01, rough=True).coef

    def sums(block: Block) -> tuple[Array, Array]:
        eta, failures = block.x @ coef, block.cases - block.events
        up, down = block.events * logit.complement(eta.copy()), failures * logit.mean(eta)
        return gram(block.x, up**2 + down**2), (up - down) @ block.x

    squares, total = plain.sum(sums, keeps_codes=True)
    white = whitener(squares)
    reach = np.linalg.norm(total @ white)
    return condition(squares, white) < 1e8 and bool(reach < 0.5)


def _plain(block: Block) -> Block:
    return Block(block.x, block.successes, block.trials, block.weights)


def _constraints(block: Block, basis: Array) -> Array:
    x = unit_rows(block.x @ basis)
    return np.vstack([x[block.events > 0], -x[block.events < block.cases]])


def _infinite_terms(
    constraints: Array, terms: Array, zero: float
) -> tuple[dict[int, float], Array]:
    """Each infinite term's sign under these constraints, and directions that bear it out.

    A direction b changes term j by ``terms[j] @ b``.
    """
    witnesses, tight = [np.zeros(terms.shape[1])], constraints
    while len(tight) and (direction := _into_cone(tight.sum(axis=0), constraints, zero)).any():
        witnesses.append(direction)
        freed = tight @ direction > zero
        if not freed.any():
            break
        tight = tight[~freed]

    # The cone fills the null space of the constraints that no direction frees.
    square = np.linalg.qr(np.vstack([tight, np.zeros((terms.shape[1],) * 2)]), mode="r")
    _, strengths, directions = np.linalg.svd(square)
    room = directions[strengths < zero * np.sqrt(max(len(tight), 1))]
    inside = constraints @ room.T
    inside = inside[np.linalg.norm(inside, axis=1) > zero]
    signs = {}
    for column in np.flatnonzero(np.linalg.norm(terms @ room.T, axis=1) > 10 * zero).tolist():
        possible = []
        for sign in (1, -1):
            pull = sign * terms[column]
            if max(pull @ witness for witness in witnesses) <= zero:
                witnesses.append(_into_cone(room @ pull, inside, zero) @ room)
            if max(pull @ witness for witness in witnesses) > zero:
                possible.append(sign * np.inf)
        if possible:
            signs[column] = possible[0] if len(possible) == 1 else np.nan
    return signs, np.array([witness for witness in witnesses if witness.any()])


def _into_cone(pull: Array, constraints: Array, zero: float) -> Array:
    """A unit direction in the cone that leans towards `pull`; zero if there is none."""
    if np.linalg.norm(pull) < zero:
        return np.zeros_like(pull)
    found = pull = pull / np.linalg.norm(pull)
    if len(constraints):
        projected = _projection(pull, constraints, zero)
        found = _best_corner(pull, constraints, zero) if projected is None else projected
    length = np.linalg.norm(found)
    return np.asarray(found / length) if length > zero else np.zeros_like(pull)


def _projection(pull: Array, constraints: Array, zero: float) -> Array | None:
    """The cone's nearest point. SciPy's solver is quick, but can fail on degenerate cones."""
    from scipy.optimize import nnls

    try:
        pushes = nnls(constraints.T, -pull, maxiter=50 * sum(constraints.shape))[0]
    except RuntimeError:
        return None
    found: Array = pull + pushes @ constraints
    length = np.linalg.norm(found)
    outside = length > zero and min((constraints @ found).min(), pull @ found) < -zero * length / 2
    return None if outside else found


def _best_corner(pull: Array, constraints: Array, zero: float) -> Array:
    """The same question as a linear programme, which is slower and surer."""
    from scipy.optimize import linprog

    options = {"primal_feasibility_tolerance": zero / 100}
    best = linprog(-pull, -constraints, np.zeros(len(constraints)), bounds=(-1, 1), options=options)
    if not best.success:
        raise DataError(
            "The columns are too nearly collinear to tell whether the data are separated. "
            "Drop or centre some of them."
        )
    return np.asarray(best.x * (-best.fun > 10 * zero))


def _most_broken(rows: Rows, basis: Array, witnesses: Array, known: Array, zero: float) -> Array:
    """The constraints that the witnesses break most. None of them is known already."""
    allowed = max(zero, -2 * (known @ witnesses.T).min())

    def worst(constraints: Array) -> Array:
        margins = constraints @ witnesses.T
        broken = margins.min(axis=1) < -allowed
        chosen = np.unique(np.argsort(margins[broken], axis=0)[:100])
        return constraints[broken][chosen]

    return rows.sum(
        lambda block: worst(_constraints(block, basis)),
        combine=lambda some, others: worst(np.vstack([some, others])),
    )
