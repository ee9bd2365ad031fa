"""Keep the ids of small groups out of a saved fit, and learn them again from the fitted rows.

A small group is likely to be one person, and its effect then tells that person's outcomes. Hashing
would not hide an id that can be guessed. So the ids are dropped, and the effects are shuffled by a
key that only the fitted rows give: their order would otherwise be that of the ids.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from bayeslogit.core.rows import Array
from bayeslogit.data.columns import Labels, Level
from bayeslogit.data.dataset import Dataset, restore_design
from bayeslogit.data.design import Design
from bayeslogit.data.formula.grouping import Levels
from bayeslogit.data.groups import Crossed, Grouping, ids_in, learn_levels
from bayeslogit.fit import Fit
from bayeslogit.io.saved.checksum import secret

SMALL = 10  # a factor's ids are withheld if its median group has fewer cases


def private_groupings(data: Dataset) -> set[Crossed]:
    """All but the factors of large groups, and the columns that those cross."""
    factors = {
        term.variables: np.median(np.maximum(counts.rows, counts.cases)) >= SMALL
        for term, counts in zip(data.design.groups, data.group_counts, strict=True)
    }
    large = [key for key in factors if all(factors.get(k, True) for k in _with_columns(key))]
    return set(data.design.groupings).difference(*map(_with_columns, large))


def without_ids[F: Fit](fit: F, data: Dataset, private: set[Crossed]) -> F:
    """The fit with stand-ins for the levels of the `private` groupings."""
    key, groupings = secret(data), [fit.design.groupings[factor] for factor in private]
    levels = {g.variables: [f"(withheld {i + 1})" for i in range(len(g.levels))] for g in groupings}
    orders = {g.variables: _shuffled(g.levels, key) for g in groupings}
    return _regrouped(
        fit, levels, orders, {g.column: kind_of_ids(fit.design, g) for g in groupings}
    )


def with_ids[F: Fit](fit: F, data: Dataset) -> F:
    """The inverse of `without_ids`, given the fitted rows as the design without ids reads them."""
    design, key = fit.design, secret(data)
    levels = {
        factor: learn_levels(data.frames.collect(partial(_ids, design, factor)))
        for factor, grouping in design.groupings.items()
        if grouping.column in design.withheld
    }
    orders = {factor: np.argsort(_shuffled(own, key)) for factor, own in levels.items()}
    return _regrouped(fit, levels, orders, {})


def _with_columns(factor: Crossed) -> list[Crossed]:
    return [factor, *((name,) for name in factor)]


def kind_of_ids(design: Design, grouping: Grouping) -> str:
    """Whether the fitted ids were "text" or "numbers"."""
    shown = "text" if isinstance(grouping.levels[0], str) else "numbers"
    return design.withheld.get(grouping.column, shown)


def _shuffled(levels: tuple[Level, ...], key: str) -> Array:
    labels = np.array(list(map(str, levels)), object)
    return np.argsort(pd.util.hash_array(labels, hash_key=key, categorize=False))


def _ids(design: Design, factor: Crossed, frame: pd.DataFrame) -> list[list[Level]]:
    """The groups in a frame, with ids of the types that they were fitted with."""
    groupings = [design.groupings[name,] for name in factor]
    coded = (grouping.in_frame(frame) for grouping in groupings)
    columns = (Labels(column.codes, column.categories.tolist()) for column in coded)
    found = ids_in(factor, dict(zip(factor, columns, strict=True)))
    return [
        [json.loads(str(label)) for label in labels]
        if kind_of_ids(design, g) == "numbers"
        else labels
        for g, labels in zip(groupings, found, strict=True)
    ]


def _regrouped[F: Fit](
    fit: F, levels: Levels, orders: Mapping[Crossed, Array], withheld: dict[str, str]
) -> F:
    def reordered(effects: tuple[Array, ...]) -> tuple[Array, ...]:
        pairs = zip(fit.design.groups, effects, strict=True)
        return tuple(
            own.take(orders[term.variables], axis=1) if term.variables in orders else own
            for term, own in pairs
        )

    described = fit.design.to_json()
    for group in described["groups"]:
        group["levels"] = levels.get(tuple(group["ids"]), group["levels"])
    design = restore_design(described | {"withheld": withheld})
    mode = replace(fit.mode, design=design, level_effects=reordered(fit.mode.level_effects))
    return replace(fit, design=design, mode=mode, level_effects=reordered(fit.level_effects))
