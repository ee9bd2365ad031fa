"""What a report's author has decided: its words, the variable that matters, the study's design."""

from collections.abc import Mapping
from dataclasses import dataclass

from bayeslogit.analysis.estimands.scenarios import name_of
from bayeslogit.errors import DataError, did_you_mean, listed
from bayeslogit.fit import Fit
from bayeslogit.model import Model
from bayeslogit.reporting.labels import Labels, labels_for

DESIGNS = ("observational", "randomised", "case-control")
MANY_LEVELS = 10  # beside an exposure, a factor with more is only adjusted for
LONG_TABLE = 50  # rows, above which a table is folded away


@dataclass(frozen=True)
class Steering:
    """The author's choices, checked.

    Attributes
    ----------
    absolute
        Whether the rows' event rates mean anything. They do not if the outcome chose the rows.
    nuisance
        The factors whose many levels would bury the exposure.
    crowded
        Those, and any factor with more levels than a table has room for.
    """

    title: str | None
    labels: Labels
    exposure: str | None
    design: str
    absolute: bool
    nuisance: tuple[str, ...]
    crowded: tuple[str, ...]

    def is_causal(self, variable: str) -> bool:
        return self.design == "randomised" and variable == self.exposure


def steer(
    fit: Fit | Model,
    title: str | None = None,
    labels: Mapping[str, str] | None = None,
    exposure: str | None = None,
    design: str = "observational",
) -> Steering:
    """Check the choices. A model will do, so that a mistake need not wait for its fit."""
    described = fit.data if isinstance(fit, Model) else fit
    variables, outcome = described.design.variables, described.outcome
    design = "randomised" if design == "randomized" else design
    if design not in DESIGNS:
        hint = did_you_mean(str(design), DESIGNS)
        raise DataError(
            f"design must be one of {listed(map(repr, DESIGNS))}; got {design!r}.{hint}"
        )
    if design == "randomised" and exposure is None:
        raise DataError("Say which variable was randomised, with exposure=.")
    if design == "case-control" and (outcome.link != "logit" or outcome.kind == "ordinal"):
        remedy = 'family="multinomial"' if outcome.kind == "ordinal" else "the logit link"
        raise DataError(
            f"Sampling by the outcome biases the coefficients of {outcome.family.title} "
            f"regression. Fit a case-control study with {remedy}."
        )
    if not isinstance(title, str | None):
        raise DataError(f"title must be text; got {title!r}.")
    if not isinstance(labels, Mapping | None):
        raise DataError(f"labels must be a dict, as in {{'lwt': 'Weight (lb)'}}; got {labels!r}.")
    exposure = None if exposure is None else name_of(described.design, exposure)
    levels = [f"{name}={level}" for name, known in variables.items() for level in known.levels]
    sizes = {name: len(known.levels) for name, known in variables.items()}
    nuisance = tuple(n for n in sizes if sizes[n] > MANY_LEVELS and exposure not in (None, n))
    return Steering(
        title,
        labels_for(labels or {}, [fit] if isinstance(fit, Fit) else [], [*variables, *levels]),
        exposure,
        design,
        absolute=outcome.strata is None and (design != "case-control"),
        nuisance=nuisance,
        crowded=tuple(n for n in sizes if n in nuisance or sizes[n] > LONG_TABLE),
    )
