"""Data in parts, held in memory or by Dask. Nothing else knows where the rows live."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from bayeslogit.core.progress import progress
from bayeslogit.core.threads import run_alone

if TYPE_CHECKING:
    from dask.delayed import Delayed


class Parts[T](ABC):
    """An ordered collection whose parts may be too large to bring together."""

    in_memory: ClassVar[bool]

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def map[U](self, step: Callable[[T], U]) -> "Parts[U]":
        """Transform each part: at once in memory, anew in every pass on Dask."""

    @abstractmethod
    def collect[U](self, summarise: Callable[[T], U]) -> list[U]:
        """Make one pass, and bring back a small result from each part, in order."""


@dataclass(frozen=True)
class InMemory[T](Parts[T]):
    items: Sequence[T]
    in_memory: ClassVar[bool] = True

    def __len__(self) -> int:
        return len(self.items)

    def map[U](self, step: Callable[[T], U]) -> Parts[U]:
        return InMemory(self.collect(step))

    def collect[U](self, summarise: Callable[[T], U]) -> list[U]:
        return [summarise(item) for item in self.items]


@dataclass(frozen=True)
class OnDask[T](Parts[T]):
    """Parts given as `dask.delayed` objects, computed by whichever scheduler is active."""

    delayed: Sequence["Delayed"]
    steps: tuple[Callable[[Any], Any], ...] = ()
    in_memory: ClassVar[bool] = False

    def __len__(self) -> int:
        return len(self.delayed)

    def map[U](self, step: Callable[[T], U]) -> Parts[U]:
        return OnDask(self.delayed, (*self.steps, step))

    def collect[U](self, summarise: Callable[[T], U]) -> list[U]:
        import dask

        # One task a part, so that a worker drops the rows as soon as it has summarised them.
        task = dask.delayed(partial(_apply, (*self.steps, summarise)), pure=False)
        with progress("Reading the data", len(self), " parts") as bar:
            return _compute([task(part) for part in self.delayed], bar.update)


def _compute(tasks: list["Delayed"], done: Callable[[], None]) -> list[Any]:
    """A cluster and the local schedulers tell of finished tasks in different ways."""
    import dask
    from dask.callbacks import Callback

    client: Any = getattr(dask.base.get_scheduler(collections=tasks), "__self__", None)
    if hasattr(client, "gather"):
        from distributed import as_completed

        futures = client.compute(tasks)
        for _ in as_completed(futures, loop=client.loop):
            done()
        return list(client.gather(futures))
    keys = {task.key for task in tasks}
    with Callback(posttask=lambda key, *_: done() if key in keys else None):
        return list(dask.compute(*tasks))


def _apply(steps: Sequence[Callable[[Any], Any]], part: Any) -> Any:
    for step in steps:
        part = run_alone(step, part)
    return part
