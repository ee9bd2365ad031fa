"""Take a fit's rows away from it, and give them back."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Any

import pandas as pd

from bayeslogit.data.columns import RowError
from bayeslogit.data.dataset import Dataset, restore_design
from bayeslogit.data.design import Design
from bayeslogit.data.frames import Table, find_column, is_dask
from bayeslogit.data.held_out import held_out
from bayeslogit.data.weighting import KEYWORDS
from bayeslogit.errors import BayesLogitWarning, DataError
from bayeslogit.fit import Fit
from bayeslogit.io.saved.checksum import checksum
from bayeslogit.io.saved.ids import private_groupings, with_ids, without_ids
from bayeslogit.pooling import with_copies

type Range = tuple[float, float]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SavedFit(Fit):
    """A fit that can recognise its rows when it does not hold them.

    Attributes
    ----------
    checksum
        That of the fitted rows, or those of the imputed copies with spaces between. Files
        of format version 1 have none.
    resolution
        The relative rounding error of the type that the predictors came in.
    missing_marks, decimal_mark
        How the file that the command fitted wrote its values, so that later files are read alike.
    """

    checksum: str | None
    resolution: float | None
    missing_marks: Sequence[str] = ()
    decimal_mark: str | None = None

    @classmethod
    def of(cls, fit: Fit) -> "SavedFit":
        """The fit, with all that a saved one needs to have learnt from the rows."""
        if isinstance(fit, SavedFit) and not fit.has_rows:
            return fit
        attributes = {field.name: getattr(fit, field.name) for field in fields(fit)}
        attributes |= {"unidentified": fit.held_by_prior, "evidence": fit.best_evidence}
        attributes |= {"checksum": None, "resolution": None}
        if fit.has_rows:
            rows = [copy.require_data() for copy in fit.copies]
            attributes["checksum"] = " ".join(map(checksum, rows))
            attributes["resolution"] = rows[0].rows.resolution
        return cls(**attributes)


def without_rows(fit: Fit, ids: bool | None = None) -> SavedFit:
    """The fit with no row, no row label and no exact extreme of a variable. `ids` is `save`'s."""
    fit = SavedFit.of(fit)
    if fit.pooled:  # the first copy's rows give the key to any ids
        bare = tuple(copy._replace(data=None) for copy in fit.pooled)
        first = without_rows(replace(fit, data=fit.pooled[0].data, pooled=()), ids)
        return replace(first, checksum=fit.checksum, pooled=bare)
    if ids and fit.design.withheld:
        fit.require_data()  # which alone has them
    if fit.design.groups and not ids and (fit.data is not None or ids is not None):
        data = fit.require_data()
        private = private_groupings(data) if ids is None else set(fit.design.groupings)
        fit = without_ids(fit, data, private)
    variables = fit.design.variables
    ranges = {name: _blurred(variables[name].low, variables[name].high) for name in _numeric(fit)}
    return _rebuilt(fit, _with_ranges(fit.design, ranges), None)


def with_rows(fit: SavedFit, given: object, beside: Mapping[str, object]) -> SavedFit:
    """The fit with the `given` rows, if they are the fitted ones.

    `beside` has, by keyword, what the model was given as values and not as a column's name.
    """
    if fit.checksum is None or fit.resolution is None:
        raise DataError(
            "An earlier release saved it without rows, and with no checksum to know them by. "
            "Fit and save the model again."
        )
    if fit.pooled:
        return _with_imputed_rows(fit, fit.checksum.split(), given, beside)
    resolution, table = fit.resolution, _completed(fit, given, beside)
    data = _read(fit, table)
    if data.tally.rows != fit.tally.rows:
        raise _other_rows(f"{data.tally.rows:,} rows can be used, not {fit.tally.rows:,}")
    if checksum(data) != fit.checksum:
        raise _other_rows("some values differ in the columns that the model uses")
    if fit.design.withheld:
        fit = with_ids(fit, data)
        data = _read(fit, table)
    ranges = _ranges(data, _numeric(fit))
    design, rows = _with_ranges(fit.design, ranges), replace(data.rows, resolution=resolution)
    data = replace(data, design=design, outcome=fit.outcome, tally=fit.tally, rows=rows)
    return _rebuilt(fit, design, data)


def _with_imputed_rows(
    fit: SavedFit, checksums: list[str], tables: object, beside: Mapping[str, object]
) -> SavedFit:
    if not isinstance(tables, list) or len(tables) != len(checksums):
        raise DataError(
            f"It is pooled from {len(checksums)} imputed copies. Give them all in a list, in the "
            "order of their fits, or keep them in the file with bl.save(fit, path, data=True)."
        )
    one, copies = replace(fit, pooled=()), []
    for copy, own, table in zip(fit.pooled, checksums, tables, strict=True):
        one = with_rows(replace(one, checksum=own), table, beside)
        copies.append(copy._replace(data=one.data))
    return with_copies(replace(one, checksum=fit.checksum), copies)


def columns_used(fit: Fit) -> list[str]:
    """The names of all the columns that the fit was made from."""
    outcome = fit.outcome.computed_from or [fit.outcome.name]
    design, beside = fit.design, _columns_beside(fit).values()
    return list(dict.fromkeys([*design.inputs, *design.ids, *outcome, *beside]))


def _columns_beside(fit: Fit) -> dict[str, str]:
    """The columns of the trials, weights, offset, cluster and strata, by their keywords."""
    outcome = fit.outcome
    columns = {"trials": outcome.trials, "offset": fit.design.offset, "cluster": outcome.cluster}
    columns |= {KEYWORDS[outcome.weighting]: outcome.weights, "strata": outcome.strata}
    return {keyword: name for keyword, name in columns.items() if name is not None}


def _completed(fit: Fit, new: Any, beside: Mapping[str, object]) -> Table:
    """The table, with the outcome and all else that the model reads under the fitted names."""
    outcome, columns = fit.outcome, _columns_beside(fit)
    if unknown := beside.keys() - columns.keys():
        raise DataError(f"The model was fitted without {min(unknown)}=. Leave it out.")
    new, added = (new[0], {outcome.name: new[-1]}) if isinstance(new, tuple) else (new, {})
    table = fit.design.table(new)
    if fit.design.formula is None and outcome.name not in (*added, *table.names):
        raise DataError("The model was made from arrays. Give them again as data=(X, y).")
    for keyword, name in columns.items():
        if (given := beside.get(keyword, outcome.given.get(keyword))) is not None:
            added[name] = given
        elif name not in table.names:
            raise DataError(
                f"The model was given its {keyword} as values. Give them again in a column named "
                f"{name!r}, or with bl.load(path, data=..., {keyword}=values)."
            )
    for name, given in added.items():
        if not isinstance(given, str):
            table.include(name, given, name)
        elif (source := find_column(given, table.names)) != name:
            table.include(name, (new if is_dask(new) else table.frame([source]))[source], name)
    return table


def _read(fit: Fit, table: Table) -> Dataset:
    with warnings.catch_warnings():  # the fit has told of the incomplete rows
        warnings.simplefilter("ignore", BayesLogitWarning)
        try:
            return held_out(fit.design, fit.outcome, table)
        except RowError as error:  # its own remedy is meant for new rows
            raise _other_rows(f"{error.problem} in data row {error.row + 1}") from None


def _other_rows(sign: str) -> DataError:
    return DataError(
        f"These are not the fitted rows ({sign}). Give the data as they were fitted, in any order, "
        "or fit the model to these."
    )


def _numeric(fit: Fit) -> list[str]:
    return [name for name, variable in fit.design.variables.items() if variable.kind == "numeric"]


def _ranges(data: Dataset, names: list[str]) -> dict[str, Range]:
    parts = data.frames.collect(lambda frame: [frame[names].min(), frame[names].max()])
    ends = pd.DataFrame([end for part in parts for end in part], columns=names)
    return {name: (float(ends[name].min()), float(ends[name].max())) for name in names}


def _blurred(low: float, high: float) -> Range:
    """An extreme is one row's value. Keep two digits, rounded inwards so that log() still works."""

    def rounded(end: float, inwards: str) -> float:
        value = Decimal(str(end))
        place = Decimal(1).scaleb(min(abs(value), Decimal(high - low)).adjusted() - 1)
        return float(value.quantize(place, inwards))

    return (rounded(low, ROUND_CEILING), rounded(high, ROUND_FLOOR)) if low < high else (low, high)


def _with_ranges(design: Design, ranges: Mapping[str, Range]) -> Design:
    """A design that is made from the description alone, and so refers to no row."""
    described = design.to_json()
    for name, (low, high) in ranges.items():
        described["variables"][name] |= {"low": low, "high": high}
    return restore_design(described)


def _rebuilt(fit: SavedFit, design: Design, data: Dataset | None) -> SavedFit:
    return replace(fit, design=design, mode=replace(fit.mode, design=design), data=data)
