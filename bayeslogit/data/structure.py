"""Describe a model's columns to the default prior."""

from dataclasses import replace
from functools import partial

from bayeslogit.core.priors.structure import Structure, components_of
from bayeslogit.data.dataset import Dataset, frame_block
from bayeslogit.data.formula.anatomy import crossings, parents, predictors
from bayeslogit.data.formula.design import FormulaDesign


def structure_of(data: Dataset) -> Structure:
    """What the columns are made of."""
    design, rows = data.design, data.rows
    if not isinstance(design, FormulaDesign):
        return Structure.of_matrix(rows, design.intercept)
    places, extra = predictors(design.layout)
    found = crossings(design.layout, places)
    components = components_of(found, rows.width)
    if extra:
        parts = data.frames.map(partial(frame_block, design.with_columns(extra), data.outcome))
        rows = replace(rows, parts=parts, width=rows.width + len(extra))
    products = {crossing.product for crossing in found}
    return Structure(rows, components, parents([*design.layout, *extra], places, products))
