"""The group terms' prior, and the standard columns on whose sds its default is stated."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bayeslogit.core.priors.groups import (
    CorrelationArgument,
    GroupPrior,
    SdArgument,
    resolve_group_prior,
)
from bayeslogit.core.priors.scales import Polynomial, residuals, scales_of
from bayeslogit.core.rows import Array, Block, Rows
from bayeslogit.data.dataset import Dataset
from bayeslogit.data.formula.anatomy import simpler_columns
from bayeslogit.data.formula.design import FormulaDesign
from bayeslogit.data.formula.layout import Coding, Column
from bayeslogit.errors import DataError


def group_prior_of(
    data: Dataset, sd: SdArgument, correlation: CorrelationArgument
) -> GroupPrior | None:
    """Resolve `sd_prior=` and `correlation_prior=`. None if the model has no group terms."""
    if not (groups := data.design.groups):
        if sd is not None or correlation is not None:
            raise DataError(
                "sd_prior= and correlation_prior= are for group terms such as (1 | site), and the "
                "formula has none. For the coefficients, use prior=."
            )
        return None
    if data.outcome.design_based:
        raise DataError(
            "Group terms cannot be combined with sampling_weights= or cluster=: a row's weight "
            "does not say how its group was sampled, and no sandwich corrects the sds. Model the "
            "groups with a group term, or else allow for them with cluster=."
        )
    with data.borrowed.trusted():
        standardisers = group_scales(data)
    return resolve_group_prior(sd, correlation, groups, standardisers, data.outcome.family.unit)


def group_scales(data: Dataset) -> list[Array]:
    """For each group term, the invertible matrix S for which ``z @ S`` are its standard columns.

    Each slope is per typical change, so that no unit matters. In a correlated term no origin does
    either: slopes are centred, and ``x:w`` or ``I(x**2)`` loses the part that x and w explain. Nor
    does the reference level, as a factor of three or more levels gets a column for each. If the
    standard columns have the effects v, the user's have ``S @ v``.
    """
    design = data.design
    if not isinstance(design, FormulaDesign):
        return []
    found = []
    for k, (term, written) in enumerate(zip(design.groups, design.slopes, strict=True)):
        layout, recode = list(written), np.eye(len(written))
        if term.correlated:
            layout, recode = _by_level(written, design)
        rows = replace(data.rows.seen_through(partial(_term_alone, k, recode)), width=len(layout))
        found.append(recode @ _standardiser(rows, layout, term.correlated))
    return found


def _term_alone(k: int, recode: Array, block: Block) -> Block:
    z = block.indexed[k].z
    x = z @ recode
    x[np.abs(x) < 1e-12 * (np.abs(z) @ np.abs(recode))] = 0  # or rounding passes for a change
    return replace(block, x=x, indexed=())


def _by_level(written: Sequence[Column], design: FormulaDesign) -> tuple[list[Column], Array]:
    """Recode ``1 + f`` as ``0 + f``, and ``x + x:f`` as ``x:f``: the new columns, and the map.

    In ``1 + f + h`` only one factor can take the intercept's place. The other leaves out the level
    whose name sorts first, whichever reference was chosen.
    """
    layout, recode = list(written), np.eye(len(written))
    codings = dict.fromkeys(coding for column in written for coding, _ in column.factors)
    fully = {c.expression: c for c in codings if len(c.names) == len(c.levels)}
    seen: dict[frozenset[tuple[Coding, int]], Array] = {}  # every column so far, from the written
    for coding in sorted(
        codings, key=lambda c: (c.expression not in fully, tuple(c.expression.variables))
    ):
        if coding.table is None or not 1 < len(coding.names) < len(coding.levels):
            continue
        name = coding.expression.column  # its table follows the variable's order of levels
        names = list(map(str, design.variables[name].levels if name else coding.levels))
        indicators = np.linalg.inv(np.column_stack([np.ones(len(names)), coding.table.T]))
        full = fully.get(coding.expression, replace(coding, names=names))
        places = {frozenset(column.factors): j for j, column in enumerate(layout)}
        seen |= {factors: recode[:, j].copy() for factors, j in places.items()}
        for rest, vector in seen.items():
            crossed = [rest | {(coding, i)} for i in range(len(coding.names))]
            if not all(each in places for each in crossed):
                continue
            columns = [places[each] for each in crossed]
            by_level = np.column_stack([vector, recode[:, columns]]) @ indicators
            if rest in places:
                columns.insert(0, places[rest])
                levels = _off_zero(indicators)
                for j, level in zip(columns, levels, strict=True):
                    layout[j] = layout[j]._replace(factors=(*rest, (full, level)))
            else:
                kept = np.argsort(names)[1:]
                levels = kept[_off_zero(indicators[1:, kept])]
            recode[:, columns] = by_level[:, levels]
    return layout, recode


def _off_zero(matrix: Array) -> Array:
    """An order of the columns with no zero on the diagonal, from which the scales are read."""
    from scipy.optimize import linear_sum_assignment

    return np.asarray(linear_sum_assignment(-np.log(np.abs(matrix) + 1e-300))[1])


def _standardiser(rows: Rows, layout: Sequence[Column], correlated: bool) -> Array:
    constant = [  # the columns that add up to one: the intercept, or one for each level
        j
        for j, column in enumerate(layout)
        if all(len(coding.names) == len(coding.levels) for coding, _ in column.factors)
    ]
    matrix, slopes = np.eye(rows.width), [j for j in range(rows.width) if j not in constant]
    if not slopes:
        return matrix
    simpler = simpler_columns(layout) if correlated else {}
    columns: dict[int, Polynomial] = {j: {(j,): 1.0} for j in slopes}
    scales = dict(zip(slopes, scales_of(rows, list(columns.values())), strict=True))
    if fits := [(j, tuple((k,) for k in {*others, *constant})) for j, others in simpler.items()]:
        found = residuals(rows, fits, {j: scales[j] for j in slopes if j not in simpler})
        sizes = rows.sum(lambda block: np.abs(block.x).sum(axis=0))
        remainders = [  # a share that is only rounding would pass for a change in the other rows
            {k: share for k, share in each.items() if abs(share) * sizes[k] >= 1e-9 * sizes[j]}
            for j, each in zip(simpler, found, strict=True)
        ]
        for j, remainder, scale in zip(
            simpler, remainders, scales_of(rows, remainders), strict=True
        ):
            if scale.values > 1:  # or else the simpler columns explain it all
                columns[j], scales[j] = remainder, scale
    for j, (centre, change, values) in scales.items():
        for (k,), share in columns[j].items():
            matrix[k, j] = share
        if correlated and values > 1:
            matrix[constant, j] -= centre
        matrix[:, j] /= change if values > 1 else abs(centre) or 1.0
    return matrix
