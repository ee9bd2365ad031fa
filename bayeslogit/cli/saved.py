"""Saved fits hold no rows, so the command notes the file that it fitted, and reads it again."""

import os
import warnings
from argparse import Namespace
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from bayeslogit.cli.arguments import reading_options
from bayeslogit.cli.paths import open_table
from bayeslogit.errors import BayesLogitWarning, DataError
from bayeslogit.fit import Fit
from bayeslogit.io import saved as storage
from bayeslogit.io.saved.rows import SavedFit, columns_used
from bayeslogit.io.tables.folder import is_many

# These say how a file is laid out, so they do not carry over to a copy in another format.
_LAYOUT = ("encoding", "sep", "decimal", "sheet", "header", "footer", "ragged", "numeric")


def save(fit: Fit, args: Namespace, decimal: str | None) -> None:
    """Save what `fit FILE` made, with where FILE is, how it was read and its decimal mark."""
    paths = []
    if args.file != "-" and not args.no_data:
        for start in (_folder_of(args.save), os.curdir):  # so that either may move with the file
            with suppress(ValueError):  # on Windows, another drive
                paths.append(Path(os.path.relpath(_resolved(args.file), start)).as_posix())
    source = {"paths": paths, "ending": _ending(args.file), "options": reading_options(args)}
    fit = replace(SavedFit.of(fit), missing_marks=args.missing, decimal_mark=decimal)
    storage.save_with_source(fit, args.save, args.keep_data, None, source)


def as_fitted(fit: SavedFit, args: Namespace) -> dict[str, Any]:
    """The options that make a cell mean what it did in the fitted file."""
    design = fit.design
    # The fit's levels stay levels, also a "7" in a file that lacks the others, or an "NA".
    words = [(k, x) for k, v in design.variables.items() for x in v.levels if isinstance(x, str)]
    marks = [mark for mark in fit.missing_marks if mark not in args.not_missing]
    numbers = [k for k, v in design.variables.items() if design.formula and v.kind == "numeric"]
    return {
        "numeric": sorted({*args.numeric, *numbers}),  # although a Stata file may label them
        "text": sorted({*args.text, *(name for name, _ in words)}),
        "not_missing": {*args.not_missing, *(level for _, level in words)},
        "missing": [*args.missing, *marks],
        "earlier_decimal": fit.decimal_mark,
    }


def fitted_files(saved: str) -> list[str]:
    """Where the file behind a saved fit may be, from the likeliest place on."""
    paths = (storage.source_of(saved) or {}).get("paths", [])
    relative = [path for path in paths if not Path(path).anchor]  # as `save` writes them
    starts = (_folder_of(saved), os.curdir)
    places = [os.path.join(start, path) for start, path in zip(starts, relative, strict=False)]
    places += [os.path.join(starts[0], Path(path).name) for path in relative[:1]]
    return list(dict.fromkeys(map(os.path.abspath, places)))


def load(saved: str, args: Namespace, stack: ExitStack, *, needs_rows: bool) -> Fit:
    """A saved fit with its rows: those of --data, its own, or those of the fitted file.

    `stack` keeps a cluster open for as long as the rows are in use.
    """
    fit = storage.load(saved, data=args.data is None)
    if args.data is not None:
        return _attach(saved, fit, args.data, args, stack)
    if fit.data is not None:
        return fit
    places = fitted_files(saved)
    problem = f"the fitted file is no longer at {places[0]}" if places else None
    for place in [p for p in places if os.path.isfile(p) or is_many(p)]:
        with suppress(DataError):
            return _attach(saved, fit, place, args, stack)
        problem = f"{place} has changed since the fit, or cannot be read"
    message = f"{saved} holds no rows{f', and {problem}' if problem else ''}."
    remedy = "Give the data as they were fitted with --data FILE"
    if needs_rows:
        raise DataError(f"{message} {remedy}, or fit the model again.")
    if problem:
        message = f"{message} The report is shorter without them. {remedy}."
        warnings.warn(message, BayesLogitWarning, stacklevel=1)
    return fit


def _attach(saved: str, fit: SavedFit, file: str, args: Namespace, stack: ExitStack) -> Fit:
    source = storage.source_of(saved) or {"ending": None, "options": {}}
    alike = _ending(file) == source["ending"]
    noted = {k: v for k, v in source["options"].items() if alike or k not in _LAYOUT}
    noted = reading_options(Namespace(**noted))  # a file may not set anything else
    reading = Namespace(**vars(args) | noted | reading_options(args) | {"file": file})
    settled = {} if args.data is None else as_fitted(fit, reading)
    table = stack.enter_context(open_table(reading, **settled))
    return storage.load(saved, data=table.frame(columns_used(fit)))


def _resolved(path: str) -> str:
    """The real place of a file, which keeps its own name even if that is a link's."""
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))


def _folder_of(saved: str) -> str:
    return os.path.dirname(os.path.realpath(os.path.expanduser(saved)))


def _ending(file: str) -> str:
    return Path(file.lower().removesuffix(".gz")).suffix
