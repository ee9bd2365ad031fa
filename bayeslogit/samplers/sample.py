"""What every sampler returns."""

from dataclasses import dataclass, field

from bayeslogit.core.rows import Array
from bayeslogit.samplers.evidence import Evidence


@dataclass(frozen=True)
class Sample:
    """Draws of the user's coefficients, a row each, as `chains` equal chains end to end.

    With group terms, the sds and correlations follow the coefficients in `draws`, and `effects` has
    a row for each term, column and level in turn, and a column a draw.
    """

    sampler: str
    draws: Array
    chains: int = 4
    acceptance_rate: float | None = None
    proposals: int | None = None
    evidence: Evidence | None = None
    diagnostics: dict[str, float] = field(default_factory=dict)
    effects: Array | None = None
