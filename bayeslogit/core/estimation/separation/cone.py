"""Directions within a cone."""

import numpy as np

from bayeslogit.core.rows import Array
from bayeslogit.errors import DataError


def into_cone(pull: Array, constraints: Array, zero: float) -> Array:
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
