"""Which coefficients can grow for ever without making any row fit worse.

An event at x asks for x . b >= 0 of such a direction b, and a non-event for x . b <= 0. Together
those constraints make a cone, and the maximum-likelihood estimate exists when that is only zero.

The cone is searched here, unless `overlap.py`, `levels.py` or `components.py` can answer sooner.
"""

import numpy as np

from bayeslogit.core.estimation.collinearity import (
    collinear,
    span,
)
from bayeslogit.core.estimation.separation.components import by_components
from bayeslogit.core.estimation.separation.cone import into_cone
from bayeslogit.core.estimation.separation.levels import among_levels
from bayeslogit.core.estimation.separation.overlap import overlap_is_proved
from bayeslogit.core.linalg import unit_rows
from bayeslogit.core.rows import Array, Block, Rows
from bayeslogit.core.rows.coded import coded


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
        if (found := among_levels(rows)) is not None:
            return found
    elif overlap_is_proved(Rows.of(few)) or (
        few is not rows.pilot and overlap_is_proved(Rows.of(rows.pilot))
    ):
        return {}
    if (found := by_components(rows)) is not None:
        return found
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
    while len(tight) and (direction := into_cone(tight.sum(axis=0), constraints, zero)).any():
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
                witnesses.append(into_cone(room @ pull, inside, zero) @ room)
            if max(pull @ witness for witness in witnesses) > zero:
                possible.append(sign * np.inf)
        if possible:
            signs[column] = possible[0] if len(possible) == 1 else np.nan
    return signs, np.array([witness for witness in witnesses if witness.any()])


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
