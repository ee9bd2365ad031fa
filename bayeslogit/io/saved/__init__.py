"""Fits in netCDF files. docs/saved-fits.md defines the format, which later versions must read."""

import os
import re

import numpy as np

from bayeslogit.core.progress import progress
from bayeslogit.errors import DataError, listed, warn
from bayeslogit.fit import Fit
from bayeslogit.io.saved import description, netcdf
from bayeslogit.io.saved.description import Json
from bayeslogit.io.saved.rows import SavedFit, with_rows, without_rows


def save(
    fit: Fit, path: str | os.PathLike[str], *, data: bool = False, ids: bool | None = None
) -> None:
    """Save a fit as a netCDF file, which `load` and ArviZ can open.

    Parameters
    ----------
    fit
        What `Model.fit` or `load` returned.
    path
        The file is written whole or not at all, and replaces any of that name.
    data
        True keeps the fitted rows in the file: their labels, and the columns that the model uses.
        Without them a loaded fit prints and predicts, and `load` can attach them again for effects
        and LOO. Rows that Dask holds are never saved.
    ids
        Whether a file without rows names the groups of group terms. By default it does, but for a
        factor whose median group has fewer than 10 cases, as those may be people. Without ids a
        loaded fit predicts for new and typical groups, until `load` attaches the rows again.
    """
    save_with_source(fit, path, data, ids, None)


@progress("Saving")
def save_with_source(
    fit: Fit, path: str | os.PathLike[str], data: bool, ids: bool | None, source: Json | None
) -> None:
    """`save`, with the command's note of the file that it fitted."""
    if not isinstance(fit, Fit):
        raise DataError(f"save takes a fit and then a path, not a {type(fit).__name__}.")
    if not _is_switch(data):
        raise DataError("In save, data= is True, to keep the fitted rows in the file, or False.")
    if not _is_switch(ids) or (data and ids is not None and not ids):
        raise DataError(
            "In save, ids= is True, to name all the groups, or False, to name none. A file that "
            "keeps the rows always names them."
        )
    if data and not all(copy.data and copy.data.rows.parts.in_memory for copy in fit.copies):
        reason = "Dask holds" if fit.has_rows else "it does not hold"
        warn(
            f"The fit is saved without its rows, which {reason}. "
            "Attach them with bl.load(path, data=frame) or --data FILE."
        )
        data = False
    saved = SavedFit.of(fit) if data else without_rows(fit, ids)
    if not data and (splines := _bounded_by_rows(fit)):
        warn(
            f"The file holds no rows, but the outer knots of {listed(splines)} are the least and "
            "greatest values in the data. To keep those private, fit with a round lower_bound and "
            "upper_bound."
        )
    description.write(path, saved, source)


@progress("Loading")
def load(path: str | os.PathLike[str], *, data: object = True, **beside: object) -> SavedFit:
    """Load a fit that `save` wrote. Nothing in the file can run code.

    Parameters
    ----------
    path
        The file.
    data
        The table that was fitted, or ``(X, y)`` for a model made from arrays. It is checked against
        the file's checksum. The rows' order and labels, and other columns, may have changed.
        True takes the rows that the file holds, if any, and False leaves those unread.
        A pooled fit takes a list of its imputed copies.
    **beside
        With a table: the `trials`, `offset`, `cluster`, `strata` or weights, under the keyword that
        `Model` had, if they were given as arrays or their columns now have other names.

    Raises
    ------
    DataError
        If the file is not a saved fit, is damaged or needs a newer bayeslogit, or if `data` are not
        the fitted rows.
    """
    beside = {keyword: given for keyword, given in beside.items() if given is not None}
    if _is_switch(data):
        if beside:
            raise DataError(f"{min(beside)}= goes with the fitted rows. Give those as data=.")
        with netcdf.opened(path) as archive:
            return description.restore(archive, bool(data))
    with netcdf.opened(path) as archive:
        # Version 1 has no checksum, but its rows give one.
        fit = SavedFit.of(description.restore(archive, with_rows=archive.version == 1))
    try:
        return with_rows(fit, data, beside)
    except DataError as error:
        raise DataError(f"Cannot attach the data to {path}. {error}") from None


def source_of(path: str | os.PathLike[str]) -> Json | None:
    """The note that `save_with_source` left in the file, if there is one."""
    with netcdf.opened(path) as archive:
        source: Json | None = description.describe(archive)["source"]
    return source


def _bounded_by_rows(fit: Fit) -> list[str]:
    """The splines that took a bound from the data. No prediction can be made without it."""
    states = fit.design.to_json().get("state", {})
    splines = [
        text for text, state in states.items() if isinstance(state, dict) and "knots" in state
    ]
    bounds = r"Boundary.knots|lower_bound.*upper_bound|upper_bound.*lower_bound"
    return [text for text in splines if not re.search(bounds, text)]


def _is_switch(data: object) -> bool:
    return data is None or isinstance(data, int | np.bool_)
