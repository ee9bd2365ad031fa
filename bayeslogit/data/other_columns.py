"""The columns of the user's table that a model does not use, read only when they are asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from bayeslogit.core.rows.parts import Parts
from bayeslogit.data.formula.reading import Reader
from bayeslogit.data.frames import Table
from bayeslogit.data.usable import Usable
from bayeslogit.errors import DataError

type Pair = tuple[pd.DataFrame, pd.DataFrame]


@dataclass(frozen=True)
class OtherColumns:
    """A view of the table, and how its rows were read. Nothing is copied, saved or pickled."""

    source: tuple[Table, Reader, Callable[[Usable], pd.DataFrame]] | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return OtherColumns, ()

    def __deepcopy__(self, memo: object) -> "OtherColumns":
        return self

    @property
    def names(self) -> list[str]:
        return [] if self.source is None else self.source[0].names

    def beside(self, frames: Parts[pd.DataFrame], names: Sequence[str]) -> Parts[Pair]:
        """Each of a dataset's `frames`, with these columns of the same rows.

        The rows are read again, as labels may repeat and a partition's order may vary.
        """
        assert self.source is not None
        table, reader, to_frame = self.source

        def pair(raw: pd.DataFrame) -> Pair:
            usable, others = reader.usable(raw), raw[list(names)]
            return to_frame(usable), others if usable.kept is None else others.iloc[usable.kept]

        pairs = table.parts([*reader.names, *names]).map(pair)
        if frames.in_memory:
            (fitted,) = frames.collect(lambda frame: frame)
            if not all(pairs.collect(lambda again: again[0].equals(fitted))):
                raise DataError(
                    "The table was changed after the model was made, so its other columns may no "
                    "longer match the fitted rows. Make the model again, or pass a table as over=."
                )
        return pairs
