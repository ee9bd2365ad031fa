"""How large a model may be. Input past a limit is refused before anything large is made."""

from bayeslogit.errors import DataError

MAX_COEFFICIENTS = 2_000
MAX_LEVELS = 100_000  # groups, over all the group terms
MAX_OUTCOME_LEVELS = 50
MAX_GROUP_TERMS = 50
MAX_GROUP_COLUMNS = 20  # on the left of one bar
MAX_CHARACTERS = 50_000  # in a formula
MAX_NESTING = 20  # brackets within brackets
MAX_CHAIN = 200  # operations on top of each other in one expression
MAX_ORDER = 20  # of an interaction
MAX_DEGREE = 20  # of a polynomial or a spline
MAX_DISTINCT_ON_DASK = 10_000  # values that one partition may send back to place a spline's knots


def too_many_coefficients(cause: str, remedy: str = "Use fewer columns or terms") -> DataError:
    """The refusal of a model that is too wide."""
    return DataError(
        f"The model would have more than {MAX_COEFFICIENTS:,} coefficients, because {cause}. "
        f"{remedy}."
    )
