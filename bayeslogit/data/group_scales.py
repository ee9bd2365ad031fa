"""The standard columns of each group term, on whose sds the default prior is stated."""

from dataclasses import replace
from functools import partial

import numpy as np

from bayeslogit.core.priors.scales import Polynomial, residuals, scales_of
from bayeslogit.core.rows import Array, Block, Rows
from bayeslogit.data.dataset import Dataset
from bayeslogit.data.formula.anatomy import simpler_columns
from bayeslogit.data.formula.design import FormulaDesign


def group_scales(data: Dataset) -> list[Array]:
    """For each group term, the invertible matrix S for which ``z @ S`` are its standard columns.

    Each slope is per typical change, so that no unit matters. In a correlated term no origin does
    either: slopes are centred, and ``x:w`` or ``I(x**2)`` loses the part that x and w explain. If
    the standard columns have the effects v, the user's have ``S @ v``.
    """
    design = data.design
    if not isinstance(design, FormulaDesign):
        return []
    found = []
    for k, (term, layout) in enumerate(zip(design.groups, design.slopes, strict=True)):
        rows = replace(data.rows.seen_through(partial(_term_alone, k)), width=len(layout))
        simpler = simpler_columns(layout) if term.correlated else {}
        found.append(_standardiser(rows, not layout[0].factors, term.correlated, simpler))
    return found


def _term_alone(k: int, block: Block) -> Block:
    return replace(block, x=block.indexed[k].z, indexed=())


def _standardiser(
    rows: Rows, intercept: bool, correlated: bool, simpler: dict[int, list[int]]
) -> Array:
    matrix, slopes = np.eye(rows.width), range(intercept, rows.width)
    if not slopes:
        return matrix
    columns: dict[int, Polynomial] = {j: {(j,): 1.0} for j in slopes}
    scales = dict(zip(slopes, scales_of(rows, list(columns.values())), strict=True))
    if fits := [(j, tuple((k,) for k in others)) for j, others in simpler.items()]:
        remainders = residuals(rows, fits, {j: scales[j] for j in slopes if j not in simpler})
        for j, remainder, scale in zip(
            simpler, remainders, scales_of(rows, remainders), strict=True
        ):
            if scale.values > 1:  # or else the simpler columns explain it all
                columns[j], scales[j] = remainder, scale
    for j, (centre, change, values) in scales.items():
        for (k,), share in columns[j].items():
            matrix[k, j] = share
        if intercept and correlated and values > 1:
            matrix[0, j] -= centre
        matrix[:, j] /= change if values > 1 else abs(centre) or 1.0
    return matrix
