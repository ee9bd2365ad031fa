"""Which coefficients can grow for ever without making any row fit worse.

An event at x asks for x . b >= 0 of such a direction b, and a non-event for x . b <= 0. Together
those constraints make a cone, and the maximum-likelihood estimate exists when that is only zero.
"""

import numpy as np

from bayeslogit.core.estimation.collinearity import collinear, span
from bayeslogit.core.estimation.irls import newton
from bayeslogit.core.families.logit import Logit
from bayeslogit.core.linalg import condition, unit_rows, whitener
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.rows import Array, Block, Rows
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
    if _overlap_is_proved(few) or (few is not rows.pilot and _overlap_is_proved(rows.pilot)):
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


def _overlap_is_proved(block: Block) -> bool:
    """Prove from a fit's residuals that the cone is zero, if they allow it.

    Give the constraints a_i weights u_i >= 0. For b in the cone, g . b = sum u_i a_i . b is at
    least the root of sum (u_i a_i . b)^2 = b' G b. No b but zero can do that if g' G^-1 g < 1.
    The cone does not depend on the link, so a logistic fit supplies the weights for all of them.
    """
    width = block.x.shape[1]
    if len(block) < width:
        return False
    plain, logit = Block(block.x, block.successes, block.trials, block.weights), Logit()
    likelihood = Posterior.of(Rows.of(plain), logit)
    eta = plain.x @ newton(likelihood, np.zeros(width), steps=12, tolerance=0.01, rough=True).coef
    failures = plain.cases - plain.events
    pulls = (plain.events * logit.complement(eta.copy()), -failures * logit.mean(eta))
    weighted = np.vstack([(plain.x * pull[:, None])[pull != 0] for pull in pulls])
    squares = weighted.T @ weighted
    white = whitener(squares)
    reach = np.linalg.norm(weighted.sum(axis=0) @ white)
    return condition(squares, white) < 1e8 and bool(reach < 0.5)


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
