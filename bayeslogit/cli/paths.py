"""Where the command reads and writes."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from typing import Any

from bayeslogit.errors import DataError
from bayeslogit.io.atomic import writable
from bayeslogit.io.tables import read
from bayeslogit.io.tables.folder import Folder, files_of, is_many, require_dask
from bayeslogit.io.tables.options import Options
from bayeslogit.io.tables.table import FileTable

WORKER_WAIT = 20  # seconds


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str]) -> None:
    """Refuse, before any long work, an output that cannot be written or would destroy a file."""
    taken: dict[object, str] = {}
    for source in inputs:
        for file in files_of(source) if is_many(source) else [source]:
            with suppress(OSError):  # reading it will say what is wrong
                taken[_identity(file)] = "an input"
    for output in outputs:
        if output is None:
            continue
        if output == "-":
            raise DataError("Cannot write to '-'. Give the name of a file.")
        target = writable(output)
        identity = _identity(target) if target.exists() else str(target).casefold()
        if identity in taken:
            raise DataError(f"Cannot write {output}: it is {taken[identity]}. Choose another name.")
        taken[identity] = "also another output"


def _identity(path: str | os.PathLike[str]) -> tuple[int, int]:
    """The same for every name of a file, links included."""
    found = os.stat(sys.stdin.fileno() if path == "-" else os.path.expanduser(path))
    return found.st_dev, found.st_ino


@contextmanager
def open_table(args: Namespace, **settled: Any) -> Iterator[FileTable | Folder]:
    """The command's FILE, with `settled` options in place of typed ones. A cluster stays open."""
    given: dict[str, Any] = {f.name: vars(args)[f.name] for f in fields(Options) if f.name in args}
    options, named = Options(**given | settled), (*args.text, *args.numeric)
    if args.scheduler is None:
        yield read(args.file, options, named)
    elif args.file == "-":
        raise DataError(
            "A cluster cannot read standard input. Give files that its workers can see."
        )
    else:
        with _connect(args.scheduler):
            yield read(args.file, options, named, on_dask=True)


def _connect(address: str) -> Any:
    require_dask("distributed")
    from distributed import Client

    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot reach a Dask scheduler at {address!r}: {error}") from None
    try:
        client.wait_for_workers(1, timeout=WORKER_WAIT)  # a cluster may still be starting
    except TimeoutError:
        client.close()
        raise DataError(
            f"The scheduler at {address} has no workers. Start some with dask worker."
        ) from None
    return client
