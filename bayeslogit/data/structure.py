"""Describe a model's columns to the default prior."""

from dataclasses import replace
from functools import partial

from bayeslogit.core.structure import Structure
from bayeslogit.data.dataset import Dataset, frame_block
from bayeslogit.data.formula.design import FormulaDesign


def structure_of(data: Dataset) -> Structure:
    """How the columns relate to each other."""
    design = data.design
    if not isinstance(design, FormulaDesign):
        return Structure(data.rows, design.intercept, {}, {})
    rows, (factors, wider) = data.rows, design.factors()
    if len(wider.terms) > rows.width:
        parts = data.frames.map(partial(frame_block, wider, data.outcome))
        rows = replace(rows, parts=parts, width=len(wider.terms))
    return Structure(rows, design.intercept, design.parents(), factors)
