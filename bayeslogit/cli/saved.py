"""Saved fits hold no rows, so the command notes the file that it fitted, and reads it again."""

import os
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from bayeslogit.cli.arguments import parse, reading_options
from bayeslogit.cli.paths import open_table
from bayeslogit.errors import DataError, warn
from bayeslogit.fit import Fit
from bayeslogit.io import saved as storage
from bayeslogit.io.saved.ids import kind_of_ids
from bayeslogit.io.saved.rows import SavedFit, columns_used, without_rows
from bayeslogit.io.tables.folder import is_many

# These say how a file is laid out, so they do not carry over to a copy in another format.
_LAYOUT = ("encoding", "sep", "decimal", "sheet", "header", "footer", "ragged", "numeric")


def with_marks(fit: Fit, missing: Sequence[str], decimal: str | None) -> SavedFit:
    """The fit, with its file's own marks for missing values and its decimal mark."""
    return replace(SavedFit.of(fit), missing_marks=missing, decimal_mark=decimal)


def save(fit: Fit, args: Namespace) -> None:
    """Save what `fit FILE` made, with where FILE is and how it was read."""
    paths = []
    if args.file != "-" and not args.no_data:
        for start in (_folder_of(args.save), os.curdir):  # so that either may move with the file
            with suppress(ValueError):  # on Windows, another drive
                paths.append(Path(os.path.relpath(_resolved(args.file), start)).as_posix())
    source = {"paths": paths, "ending": _ending(args.file), "options": reading_options(args)}
    storage.save_with_source(fit, args.save, args.keep_data, args.ids, source)


def as_fitted(fit: SavedFit, args: Namespace) -> dict[str, Any]:
    """The options that make a cell mean what it did in the fitted file."""
    design = fit.design
    # The fit's levels stay levels, also a "7" in a file that lacks the others, or an "NA".
    levels = {name: variable.levels for name, variable in design.variables.items()}
    numbers = {k for k, v in design.variables.items() if design.formula and v.kind == "numeric"}
    for name in design.ids:
        if kind_of_ids(design, design.groupings[name,]) == "numbers":
            numbers.add(name)
        else:
            levels.setdefault(name, design.groupings[name,].levels)
    words = [(name, x) for name, own in levels.items() for x in own if isinstance(x, str)]
    marks = [mark for mark in fit.missing_marks if mark not in args.not_missing]
    return {
        "numeric": sorted({*args.numeric, *numbers}),  # although a Stata file may label them
        "text": sorted({*args.text, *(name for name, _ in words)}),
        "not_missing": {*args.not_missing, *(level for _, level in words)},
        "missing": [*args.missing, *marks],
        "earlier_decimal": fit.decimal_mark,
    }


def new_rows(fit: Fit, args: Namespace, stack: ExitStack) -> object:
    """The rows of --new. The options that say how a file is laid out are for one like FILE."""
    assert isinstance(fit, SavedFit)
    alike = _ending(args.new) == _ending(vars(args).get("file") or args.data or args.new)
    reading = Namespace(**{k: v for k, v in vars(args).items() if alike or k not in _LAYOUT})
    reading.file, reading.numeric = args.new, args.numeric
    table = stack.enter_context(open_table(reading, **as_fitted(fit, reading)))
    return table.frame(columns_used(fit))


def fitted_files(saved: str) -> list[str]:
    """Where the file behind a saved fit may be, from the likeliest place on."""
    paths = (storage.source_of(saved) or {}).get("paths", [])
    relative = [path for path in paths if not Path(path).anchor]  # as `save` writes them
    starts = (_folder_of(saved), os.curdir)
    places = [os.path.join(start, path) for start, path in zip(starts, relative, strict=False)]
    places += [os.path.join(starts[0], Path(path).name) for path in relative[:1]]
    return list(dict.fromkeys(map(os.path.abspath, places)))


def load(saved: str, args: Namespace, stack: ExitStack, *, needs_rows: bool) -> SavedFit:
    """A saved fit with its rows: those of --data, its own, or those of the fitted file.

    `stack` keeps a cluster open for as long as the rows are in use.
    """
    fit = storage.load(saved, data=args.data is None)
    if args.data is not None:
        return _attach(saved, fit, args.data, args, stack)
    if fit.has_rows:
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
        warn(f"{message} The report is shorter without them. {remedy}.")
    return fit


def for_scoring(saved: str, ids: bool) -> SavedFit:
    """A saved fit without rows. If it needs `ids` that it lacks, the fitted file may give them."""
    fit = storage.load(saved, data=False)
    if ids and fit.design.withheld:
        with suppress(DataError), ExitStack() as stack:  # predicting will say what is missing
            whole = load(saved, parse(["report", "--", saved]), stack, needs_rows=True)
            return without_rows(whole, ids=True)
    return fit


def _attach(saved: str, fit: SavedFit, file: str, args: Namespace, stack: ExitStack) -> SavedFit:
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
