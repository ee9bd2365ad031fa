"""Arrays that are too large to copy, and so stay the caller's. A change to them is noticed."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from bayeslogit.core.rows import Array
from bayeslogit.core.rows.parts import InMemory, Parts
from bayeslogit.core.threads import thread_map
from bayeslogit.errors import DataError

COPY_LIMIT = 32 * 2**20  # bytes: larger float64 data are used in place

# The checksum folds the numbers into lines, and adds up the lines. A prime length keeps in step
# with no table's width, and an odd count of lines keeps changes of sign from cancelling.
_LINE, _LINES = 4099, 255


class Borrowed:
    """Vectors or contiguous matrices of float64, with their checksums as they were first seen."""

    def __init__(self, arrays: Iterable[Array] = ()) -> None:
        self._arrays = list(arrays)
        self._checksums = _checksums(self._arrays)
        self._calls: list[None] = []  # a count that threads can share

    def require_unchanged(self) -> None:
        if not self._calls and _checksums(self._arrays) != self._checksums:
            raise DataError(
                "The data were changed after the model was made. Data of more than 32 MB are used "
                "in place, so make the model again, from a copy if they are to change."
            )

    @contextmanager
    def trusted(self) -> Iterator[None]:
        """Suspend the checks, for a call that has just made one and goes on to make many passes."""
        self._calls.append(None)
        try:
            yield
        finally:
            self._calls.pop()

    def guard[T](self, parts: Parts[T]) -> Parts[T]:
        """The same parts, with a check before each pass over them."""
        return _Guarded(parts.collect(lambda part: part), self) if self._arrays else parts


@dataclass(frozen=True)
class _Guarded[T](InMemory[T]):
    borrowed: Borrowed

    def map[U](self, step: Callable[[T], U]) -> Parts[U]:
        return _Guarded(self.collect(step), self.borrowed)

    def collect[U](self, summarise: Callable[[T], U]) -> list[U]:
        self.borrowed.require_unchanged()
        return super().collect(summarise)


def _checksums(arrays: list[Array]) -> list[int]:
    flat = [(x.T if x.flags.f_contiguous else x).reshape(-1).view(np.uint64) for x in arrays]
    size = _LINE * _LINES
    tiles = [bits[i : i + size] for bits in flat for i in range(0, len(bits), size)]
    return thread_map(_checksum, tiles) if tiles else []


def _checksum(bits: Array) -> int:
    """A CRC of sums, which runs at the speed of memory. A CRC of all the bytes takes far longer."""
    whole = len(bits) - len(bits) % _LINE
    sums = bits[:whole].reshape(-1, _LINE).sum(axis=0)
    return zlib.crc32(sums.tobytes() + bits[whole:].tobytes())
