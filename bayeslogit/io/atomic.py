"""Write a file whole or not at all."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bayeslogit.errors import DataError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# On Windows, 0o700 would give the file an owner-only access list, which it keeps when it is moved.
_FOLDER_MODE = 0o777 if os.name == "nt" else 0o700


def writable(path: str | os.PathLike[str]) -> Path:
    """The file that writing to `path` would replace, or an error that says why it cannot."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    if os.path.isdir(target) or os.fspath(path).endswith(("/", os.sep)):
        problem = "it is a folder. Give the name of a file"
    elif not os.path.isdir(target.parent):
        problem = f"there is no folder {Path(path).parent}. Create it first"
    elif os.path.exists(target) and not os.path.isfile(target):
        problem = "it is not an ordinary file. Give the name of a file"
    elif not all(os.access(p, os.W_OK) for p in (target, target.parent) if os.path.exists(p)):
        problem = "permission is denied. Choose another place"
    else:
        return target
    raise DataError(f"Cannot write {path}: {problem}.")


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which takes its place if the block succeeds.

    The temporary file has the target's name, so writers that go by the ending still work.
    After an error or Ctrl-C nothing is left behind, and an earlier file is untouched.
    A full disk is a `DataError`, whichever library was writing.
    """
    target = writable(path)
    folder = target.parent / f".bayeslogit-{secrets.token_hex(8)}"
    draft = folder / Path(path).name
    try:
        folder.mkdir(_FOLDER_MODE)
        yield draft
        with open(draft, "r+b") as written:
            os.fsync(written.fileno())  # a network drive may tell only now that it is full
        if target.exists():
            shutil.copymode(target, draft)  # a private file stays private
        draft.replace(target)
    except Exception as error:
        problem = _problem(error, folder)
        if problem is None:
            raise
        raise DataError(f"Cannot write {path}: {problem}. Any earlier file is untouched.") from None
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def no_room(code: int) -> str:
    """The cause and the remedy, for one of the errors in NO_ROOM."""
    reason = os.strerror(code).lower()
    return f"the disk is full ({reason}). Free some space, or write to another disk"


def _problem(error: BaseException | None, folder: Path) -> str | None:
    """Why the system refused the output, if it did. A library may wrap its error in its own."""
    while error is not None and not isinstance(error, DataError):
        if isinstance(error, OSError) and error.errno is not None:
            if error.errno in NO_ROOM:
                return no_room(error.errno)
            if str(error.filename).startswith(str(folder)):
                reason = os.strerror(error.errno).lower()
                return f"{reason}. Choose another name, or close the program that has it open"
        error = error.__cause__ or error.__context__
    return None
