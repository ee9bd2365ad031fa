"""Write a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bayeslogit.errors import DataError


def writable(path: str | os.PathLike[str]) -> Path:
    """The file that writing to `path` would replace, or an error that says why it cannot."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
        problem = "it is a folder. Give the name of a file"
    elif not target.parent.is_dir():
        problem = f"there is no folder {Path(path).parent}. Create it first"
    elif target.exists() and not target.is_file():
        problem = "it is not an ordinary file. Give the name of a file"
    elif not all(os.access(p, os.W_OK) for p in (target, target.parent) if p.exists()):
        problem = "permission is denied. Choose another place"
    else:
        return target
    raise DataError(f"Cannot write {path}: {problem}.")


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which takes its place if the block succeeds.

    The temporary file has the target's name, so writers that go by the ending still work.
    After an error or Ctrl-C nothing is left behind, and an earlier file is untouched.
    """
    target = writable(path)
    with TemporaryDirectory(prefix=".bayeslogit-", dir=target.parent) as folder:
        draft = Path(folder, Path(path).name)
        yield draft
        if target.exists():
            shutil.copymode(target, draft)  # a private file stays private
        draft.replace(target)
