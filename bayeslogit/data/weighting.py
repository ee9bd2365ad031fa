"""The three kinds of weight, and the clusters of a survey."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
import pandas as pd

from bayeslogit.core.rows import Array
from bayeslogit.data.columns import Values, as_labels, int_if_whole, read_column, refuse
from bayeslogit.errors import DataError

type Weighting = Literal["frequency", "sampling", "power"]

KEYWORDS: dict[Weighting, str] = {
    "frequency": "weights",
    "sampling": "sampling_weights",
    "power": "power_weights",
}
FOR_SURVEYS = "sampling_weights= (--sampling-weights)"


def weighting_of(given: Mapping[str, object]) -> Weighting:
    """The kind of weight among the user's keywords, of which there may be only one."""
    kinds = [kind for kind, keyword in KEYWORDS.items() if given[keyword] is not None]
    if len(kinds) > 1:
        raise DataError(
            f"Give one kind of weight, not both {KEYWORDS[kinds[0]]}= and {KEYWORDS[kinds[1]]}=. "
            "If a row stands for several cases, give their number as trials=, and the number of "
            "events among them as the outcome."
        )
    if kinds == ["power"] and given["cluster"] is not None:
        raise DataError(
            "With cluster=, the data set the intervals' width and the weights' scale cannot. "
            f"Give the weights as {FOR_SURVEYS}."
        )
    return kinds[0] if kinds else "frequency"


def check_weights(name: str, weights: Array, weighting: Weighting) -> None:
    """Refuse negative weights, and frequencies that are not whole."""
    refuse(weights < 0, name, weights, "Weights cannot be negative")
    if weighting == "frequency":
        remedy = (
            "weights= counts identical rows, so it takes whole numbers. Give survey or "
            f"inverse-probability weights as {FOR_SURVEYS}, and powers of each row's likelihood "
            "as power_weights= (--power-weights)"
        )
        # A count that was computed, such as 0.07 * 100, is whole but for rounding.
        refuse(np.abs(weights - np.rint(weights)) > 1e-12 * weights, name, weights, remedy)


def scaled(weights: Array, weighting: Weighting, scale: float) -> Array:
    """The weights as the likelihood takes them, in a new array."""
    return np.rint(weights) if weighting == "frequency" else weights * scale


def cluster_names(values: Values) -> pd.Categorical:
    """Each row's cluster as text, the same whether a partition holds 7, 7.0 or "7"."""
    labels = as_labels(values)
    texts = [str(v) if type(v) is int else str(int_if_whole(v)).strip() for v in labels.levels]
    merged, names = pd.factorize(np.array(texts, object))
    return pd.Categorical.from_codes(merged[labels.codes], names).remove_unused_categories()


def cluster_ids(column: pd.Series) -> Array:
    """A number for each row's cluster, on which all partitions agree."""
    names = cluster_names(read_column(column))
    ids: Array = pd.util.hash_array(names.categories.to_numpy(object))[names.codes]
    return ids
