"""What a fit was given beside its table, found again for new rows: used or asked for."""

from typing import Any, Literal

from bayeslogit.data.frames import Table
from bayeslogit.data.outcome import Outcome
from bayeslogit.errors import DataError

type Role = Literal["trials", "weights", "cluster", "strata"]

_WITHOUT = {
    "trials": "1 if each row is one trial",
    "weights": "1 if the rows all count alike",
    "cluster": "the rows' numbers if they are independent",
    "strata": "0 if the rows are all one set",
}


def column_for(role: Role, given: Any, table: Table, outcome: Outcome) -> str | None:
    """The new rows' column in a role: the one given, or else the one that the fitted rows had."""
    fitted: str | None = getattr(outcome, role)
    if given is None and fitted is not None:
        if table.has(fitted):
            return fitted
        constant = outcome.given.get(role)  # such as trials=20, which holds for new rows too
        if constant is None or isinstance(constant, str):
            raise DataError(
                f"The model was fitted with {'a ' * (role == 'cluster')}{role}, so new rows need "
                f"the column {fitted!r}, or {role}= ({_WITHOUT[role]})."
            )
        given = constant
    return table.include(role, given)
