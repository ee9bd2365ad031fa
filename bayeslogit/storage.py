"""Fits in netCDF files. docs/saved-fits.md defines the format, which later versions must read."""

import json
import os
import warnings
import zlib
from collections.abc import Iterable
from dataclasses import asdict
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Any

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa

from bayeslogit import __version__
from bayeslogit.analysis.estimate import Estimate
from bayeslogit.core.priors import Prior
from bayeslogit.core.rows import Array
from bayeslogit.data.atomic import atomic_path
from bayeslogit.data.dataset import Tally, restore, restore_design
from bayeslogit.data.outcome import Outcome
from bayeslogit.errors import BayesLogitWarning, DataError
from bayeslogit.fit import Fit

FORMAT_VERSION = 1
_VERSION = "bayeslogit_format_version"
_DIMENSIONS = {
    "posterior/coef": ("chain", "draw", "term"),
    "bayeslogit/description": ("description_byte",),
    "bayeslogit/map": ("term",),
    "bayeslogit/map_se": ("term",),
    "bayeslogit/prior_root": ("law", "term"),
    "bayeslogit/prior_centre": ("law",),
    "bayeslogit/prior_df": ("law",),
    "bayeslogit/rows": ("rows_byte",),
}
_RUN = ["sampler", "chains", "seed", "request", "diagnostics"]
_RUN += ["acceptance_rate", "proposals", "log_evidence", "log_evidence_se"]


def save(fit: Fit, path: str | os.PathLike[str], *, data: bool = True) -> None:
    """Save a fit as a netCDF file, which `load` and ArviZ can open.

    Parameters
    ----------
    fit
        What `Model.fit` or `load` returned.
    path
        The file is written whole or not at all, and replaces any of that name.
    data
        Whether to keep the fitted rows: their labels, and the columns that the model uses.
        Without them a loaded fit still prints and predicts, but has no effects, LOO or report.
        Rows that Dask holds are never saved.
    """
    if not isinstance(fit, Fit):
        raise DataError(f"save takes a fit and then a path, not a {type(fit).__name__}.")
    kept = fit.data if data else None
    if kept is not None and not kept.rows.parts.in_memory:
        message = "The fit is saved without its rows, which Dask holds. It can still predict."
        warnings.warn(message, BayesLogitWarning, stacklevel=2)
        kept = None
    description = _describe(fit)
    description["resolution"] = None if kept is None else kept.rows.resolution
    if not data:
        _blur_ranges(description["design"]["variables"].values())
    chains = fit.chains if len(fit.draws) % fit.chains == 0 else 1
    arrays = {
        "posterior/coef": fit.draws.to_numpy().reshape(chains, -1, len(fit.design.terms)),
        "bayeslogit/description": _bytes(json.dumps(description, default=_plain).encode()),
        "bayeslogit/map": fit.mode.coef.to_numpy(),
        "bayeslogit/map_se": fit.mode.se.to_numpy(),
        "bayeslogit/prior_root": fit.prior.root,
        "bayeslogit/prior_centre": fit.prior.centre,
        "bayeslogit/prior_df": fit.prior.df,
    }
    if kept is not None:
        arrays["bayeslogit/rows"] = _pack(pd.concat(kept.frames.collect(lambda frame: frame)))
    with atomic_path(path) as draft:
        _write(draft, arrays, fit.design.terms)


def load(path: str | os.PathLike[str], *, data: bool = True) -> Fit:
    """Load a fit that `save` wrote. Nothing in the file can run code.

    Parameters
    ----------
    path
        The file.
    data
        False leaves any rows in the file unread, which is quicker if the fit is only to predict.

    Raises
    ------
    DataError
        If the file is not a saved fit, is damaged, or needs a newer bayeslogit.
    """
    try:
        with open(os.path.expanduser(path), "rb") as stream, h5py.File(stream) as file:
            return _restore(file, data)
    except DataError as error:
        reason = str(error)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        reason = f"{error.strerror}.".lower()
    except Exception as error:  # HDF5, JSON and Arrow each fail in ways of their own
        raise DataError(
            f"Cannot load {path}: it is damaged, or is not a saved fit. "
            "Use another copy, or fit and save the model again."
        ) from error
    raise DataError(f"Cannot load {path}: {reason}")


def _describe(fit: Fit) -> dict[str, Any]:
    return {name: getattr(fit, name) for name in _RUN} | {
        "design": fit.design.to_json(),
        "outcome": fit.outcome.to_json(),
        "tally": asdict(fit.tally),
        "prior": {"description": fit.prior.description, "call": fit.prior.call},
        "deviance": fit.mode.deviance,
        "held_by_prior": fit.held_by_prior,
    }


def _blur_ranges(variables: Iterable[dict[str, Any]]) -> None:
    """An extreme is one row's value. Keep two digits, rounded inwards so that log() still works."""
    for variable in variables:
        if variable["kind"] == "numeric" and (width := variable["high"] - variable["low"]):
            for end, inwards in (("low", ROUND_CEILING), ("high", ROUND_FLOOR)):
                value = Decimal(str(variable[end]))
                place = Decimal(1).scaleb(min(abs(value), Decimal(width)).adjusted() - 1)
                variable[end] = float(value.quantize(place, inwards))


def _restore(file: h5py.File, with_rows: bool) -> Fit:
    _check_version(file.attrs.get(_VERSION))
    saved = json.loads(_read(file, "bayeslogit/description").tobytes())
    design, outcome = restore_design(saved["design"]), Outcome.from_json(saved["outcome"])
    terms = pd.Index(design.terms, name="term")
    coef = pd.Series(_read(file, "bayeslogit/map"), terms, name="coef")
    se = pd.Series(_read(file, "bayeslogit/map_se"), terms, name="se")
    root, centre, df = (_read(file, f"bayeslogit/prior_{x}") for x in ("root", "centre", "df"))
    draws = np.concatenate(_read(file, "posterior/coef"))
    data = None
    if with_rows and saved["resolution"] is not None:
        frame = pa.ipc.open_file(pa.py_buffer(_read(file, "bayeslogit/rows"))).read_pandas()
        data = restore(design, outcome, frame, resolution=saved["resolution"])
    return Fit(
        **{name: saved[name] for name in _RUN},
        draws=pd.DataFrame(draws, columns=terms, copy=False),
        mode=Estimate("MAP", coef, se, saved["deviance"], design, outcome),
        prior=Prior(root, centre, df, tuple(saved["prior"]["description"]), saved["prior"]["call"]),
        design=design,
        outcome=outcome,
        tally=Tally(**saved["tally"]),
        data=data,
        unidentified=saved["held_by_prior"],
    )


def _check_version(attribute: Any) -> None:
    if attribute is None:
        raise DataError("it was not written by bayeslogit. Save a fit with bl.save or --save.")
    if (version := np.asarray(attribute).item()) > FORMAT_VERSION:
        raise DataError(
            f"it has format version {version}, and bayeslogit {__version__} reads up to version "
            f"{FORMAT_VERSION}. Upgrade bayeslogit."
        )


def _write(path: os.PathLike[str], arrays: dict[str, Array], terms: tuple[str, ...]) -> None:
    import h5netcdf

    with h5netcdf.File(path, "w") as file:
        file.attrs[_VERSION] = FORMAT_VERSION
        for key, array in arrays.items():
            home, name = key.split("/")
            group = file[home] if home in file else file.create_group(home)
            for dimension, size in zip(_DIMENSIONS[key], array.shape, strict=True):
                if dimension not in group.dimensions:
                    group.dimensions[dimension] = size
            variable = group.create_variable(name, _DIMENSIONS[key], data=array)
            variable.attrs["crc32"] = _checksum(array)
        posterior = file["posterior"]
        posterior.attrs.update(
            inference_library="bayeslogit", inference_library_version=__version__
        )
        for name, size in zip(("chain", "draw"), arrays["posterior/coef"].shape, strict=False):
            posterior.create_variable(name, (name,), data=np.arange(size))
        labels = np.array([term.replace("\0", " ") for term in terms], object)
        posterior.create_variable("term", ("term",), h5py.string_dtype(), labels)


def _read(file: h5py.File, key: str) -> Array:
    array: Array = file[key][...]
    if _checksum(array) != file[key].attrs["crc32"]:
        raise ValueError(f"the checksum of {key} is wrong")
    return array


def _checksum(array: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(array).reshape(-1).view(np.uint8))


def _pack(frame: pd.DataFrame) -> Array:
    """The frame as an Arrow file, which unlike netCDF has a type for every kind of row label."""
    index = frame.index
    levels = [_storable(index.get_level_values(i)) for i in range(index.nlevels)]
    labels = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]
    table = pa.Table.from_pandas(frame.set_axis(labels))
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)
    return _bytes(sink.getvalue())


def _storable(labels: pd.Index) -> pd.Index:
    """Labels of mixed or unusual types become text."""
    name = labels.name if labels.name is None else str(labels.name)
    if isinstance(labels, pd.CategoricalIndex):  # its categories may name rows that were not fitted
        labels = labels.remove_unused_categories()
    values = getattr(labels, "categories", labels)
    if values.dtype == object and values.inferred_type not in ("string", "date", "boolean"):
        labels = pd.Index([str(label) for label in labels])
    return labels.rename(name)


def _bytes(content: Any) -> Array:
    return np.frombuffer(content, np.uint8)


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays, for JSON."""
    return value.tolist()
