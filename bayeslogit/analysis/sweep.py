"""The average probability along many variables at once, for models with many terms.

Changing a variable changes only its own few columns of the matrix. So the rows' log odds are worked
out once, and variables that share no term are encoded together.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.analysis.result import Result
from bayeslogit.analysis.subsets import block_of, frame_of
from bayeslogit.analysis.tiles import by_term, log_odds_tiles, slices, to_probability, with_offset
from bayeslogit.core.rows import Array
from bayeslogit.core.threads import thread_map
from bayeslogit.data.design import Design

type Values = Mapping[str, Sequence[Any]]


def sweep(fit: Result, values: Values) -> dict[str, Array]:
    """By variable: the average over the rows, which are in memory, as its values by draws."""
    data, coef = fit.require_data(), by_term(fit.draws.to_numpy())
    block, columns = block_of(data), columns_of(fit.design)
    x, shares = with_offset(block.x, block.offset), block.cases / block.cases.sum()
    falls = _falls(fit.design, frame_of(data), x, values)

    def over_run(run: slice) -> dict[str, Array]:
        sums = {name: np.zeros((len(values[name]), coef.shape[1])) for name in values}
        for rows, against in log_odds_tiles(-x[run], coef):
            tile = np.empty_like(against)
            for name in values:
                own = coef[columns[name]]
                for total, fall in zip(sums[name], falls[name], strict=True):
                    np.dot(fall[run][rows], own, out=tile)
                    tile += against
                    total += np.dot(shares[run][rows], to_probability(tile))
        return sums

    runs = thread_map(over_run, slices(len(x), -(-len(x) // 4)))
    return {name: np.sum([sums[name] for sums in runs], axis=0) for name in values}


def columns_of(design: Design) -> dict[str, list[int]]:
    """The columns that each variable enters, with the offset as the last."""
    columns: dict[str, list[int]] = {name: [] for name in design.variables}
    for column, used in enumerate(design.uses):
        for name in used:
            columns[name].append(column)
    if design.offset in columns:
        columns[design.offset].append(len(design.terms))
    return columns


def _falls(design: Design, frame: pd.DataFrame, x: Array, values: Values) -> dict[str, list[Array]]:
    """By variable and value: how far its columns fall from those of `x`."""
    columns = columns_of(design)
    falls: dict[str, list[Array]] = {name: [] for name in values}
    for group in _apart({name: columns[name] for name in values}):
        for i in range(max(len(values[name]) for name in group)):
            chosen = {name: values[name][i] for name in group if i < len(values[name])}
            changed = pd.DataFrame(chosen, frame.index)
            rest = frame.drop(columns=list(chosen))
            encoded = with_offset(*design.encode(pd.concat([rest, changed], axis=1)))
            for name in chosen:
                falls[name].append(x[:, columns[name]] - encoded[:, columns[name]])
    return falls


def _apart(columns: Mapping[str, list[int]]) -> list[list[str]]:
    """Sort the variables into a few groups, within which no two share a column."""
    groups: list[tuple[list[str], set[int]]] = []
    for name, own in columns.items():
        group = next((group for group in groups if group[1].isdisjoint(own)), None)
        if group is None:
            groups.append(group := ([], set()))
        group[0].append(name)
        group[1].update(own)
    return [names for names, _ in groups]
