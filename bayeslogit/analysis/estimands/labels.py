"""Label the rows of an effect, a curve or a dose: by level, by subgroup and by value."""

from collections.abc import Sequence
from itertools import chain, product

import numpy as np
import pandas as pd

from bayeslogit.analysis.estimands.population import Key
from bayeslogit.analysis.result import Result
from bayeslogit.errors import DataError, listed


def crossed(*indexes: pd.Index | None) -> pd.Index:
    """Every combination of these indexes' labels, with the last varying fastest."""
    given = [index for index in indexes if index is not None]
    names = [name for index in given for name in index.names]
    if len(names) == 1:
        return given[0].get_level_values(0)
    labels = (index if isinstance(index, pd.MultiIndex) else zip(index) for index in given)
    return pd.MultiIndex.from_tuples([tuple(chain(*c)) for c in product(*labels)], names=names)


def levels_of(fit: Result) -> pd.Index | None:
    """The outcome's levels, if it has several."""
    return pd.Index(fit.outcome.levels, name="level") if fit.outcome.levels else None


def subgroups(by: Sequence[str], keys: Sequence[Key]) -> pd.Index | None:
    return pd.MultiIndex.from_tuples(keys, names=by) if by else None


def against_first(by: Sequence[str], keys: Sequence[Key]) -> pd.Index:
    """Labels such as "male vs female", for each subgroup but the first."""
    if len(keys) < 2:
        lack = f"by={listed(by)} makes only one" if by else "there are none. Name them with by="
        raise DataError(f"contrast=True compares subgroups, but {lack}.")
    first, *later = (", ".join(map(text, key)) for key in keys)
    return pd.Index([f"{label} vs {first}" for label in later], name=", ".join(by))


def text(value: object) -> str:
    return f"{value:.12g}" if isinstance(value, float | np.floating) else str(value)
