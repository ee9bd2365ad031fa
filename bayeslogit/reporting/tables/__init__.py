"""The table of estimates for a paper."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

from bayeslogit.analysis.arguments import check_fit, tail_of
from bayeslogit.core.progress import counted, progress
from bayeslogit.errors import DataError, did_you_mean, listed
from bayeslogit.fit import Fit
from bayeslogit.reporting.labels import Labels, labels_for
from bayeslogit.reporting.tables import counts, notes
from bayeslogit.reporting.tables.assembly import Column, Heading, Table, assemble
from bayeslogit.reporting.tables.columns import (
    GIVEN,
    ON_PRIOR,
    Cell,
    Key,
    blocks,
    estimates,
    measure,
    other_parameters,
)
from bayeslogit.reporting.tables.contrasts import Predictor, predictors_of
from bayeslogit.reporting.tables.crude import crude_fit, keeps_prior
from bayeslogit.reporting.tables.formats import one_line


@progress("Making the table")
def table(
    fits: Fit | Mapping[str, Fit],
    labels: Mapping[str, str] | None = None,
    per: Mapping[str, float] | None = None,
    crude: bool = False,
    prob: float = 0.95,
    *,
    values: Mapping[str, Any] | None = None,
) -> Table:
    """Tabulate odds ratios with their intervals, reference rows, counts and footnotes.

    Each row compares two values of a variable, so it does not depend on the contrasts or on a
    spline's basis. Under a link other than the logit, the rows are differences in coefficients.

    Parameters
    ----------
    fits
        A fit, or several by name, to set side by side.
    labels
        Words for variables, as in ``{"lwt": "Weight (lb)"}``, and for their levels, as in
        ``{"race=1": "White"}``. They add to those of a Stata, SPSS or SAS file.
    per
        A numeric variable's step, as in ``{"lwt": 10}``. For one that enters as its logarithm the
        step is a factor, 2 by default. For a curve it is the distance between the values shown.
    crude
        Also fit each variable alone, to the same rows and with the same groups or matched sets.
    prob
        The coverage of the equal-tailed intervals.
    values
        A variable's reference, as in ``{"race": "Black"}``, or all the values to show with the
        reference first, as in ``{"age": [25, 20, 30]}``.
    """
    named = _named(fits)
    tail, per, values = tail_of(prob), _as_dict(per, "per"), _as_dict(values, "values")
    for name, step in per.items():
        if isinstance(step, bool) or not (isinstance(step, Real) and 0 < abs(step) < math.inf):
            raise DataError(f"per[{name!r}] must be a number other than 0, as in 10; got {step!r}.")
    predictors = {name: predictors_of(fit.design, per, values) for name, fit in named.items()}
    everything = [predictor for own in predictors.values() for predictor in own]
    _check_names("per", per, [p.name for p in everything if not p.discrete])
    _check_names("values", values, [p.name for p in everything])
    keys = [p.name for p in everything]
    keys += [f"{p.name}={value}" for p in everything if p.discrete for value in p.values]
    words = labels_for(_as_dict(labels, "labels"), named.values(), keys)

    columns: dict[Heading, Column] = {}
    tallies = {name: _counts(fit, predictors[name], words) for name, fit in named.items()}
    headings = {name: counts.heading(fit.outcome) for name, fit in named.items()}
    samples = {(headings[n], f.outcome.event, f.tally.cases) for n, f in named.items()}
    shared = _shared(tallies) if len(samples) == 1 else None
    if shared:
        columns["", next(iter(headings.values()))] = shared
    sentences = {name: notes.about(fit, words) for name, fit in named.items()}
    models: dict[Heading, Column] = {}
    for name, fit in named.items():
        own: dict[str, Column] = {}
        if crude and predictors[name]:
            own["Crude"], remarks = _crude(fit, predictors[name], words, tail)
            sentences[name] += remarks
        own["Adjusted" if crude else ""] = dict(
            [*estimates(fit, predictors[name], words, tail), *other_parameters(fit, words, tail)]
        )
        if tallies[name] and not shared:
            columns[name, headings[name]] = tallies[name]
        what = f"{measure(fit)} ({100 * prob:g}% {'CI' if fit.design_based else 'CrI'})"
        for kind, column in own.items():
            heading = f"{name}, {kind.lower()}" if name and kind else name or kind, what
            columns[heading] = models[heading] = column

    kinds = dict.fromkeys(
        "confidence intervals (CI)" if fit.design_based else "credible intervals (CrI)"
        for fit in named.values()
    )
    footnotes = [
        f"Estimates are posterior medians, with {100 * prob:g}% equal-tailed {' or '.join(kinds)}. "
        "Each is adjusted for the other variables in its model.",
        *notes.by_model(sentences),
    ]
    conditions = {
        name: notes.conditions(fit, predictors[name], words) for name, fit in named.items()
    }
    if lines := notes.by_model(conditions):
        footnotes.append(f"{GIVEN} {' '.join(lines)}")
    if any(ON_PRIOR in cell.text for column in models.values() for cell in column.values()):
        footnotes.append(
            f"{ON_PRIOR} Involves a term that only the prior holds in place, as the data are "
            "separated or collinear."
        )
    return assemble(columns, models, tuple(map(one_line, footnotes)))


def _named(fits: Fit | Mapping[str, Fit]) -> dict[str, Fit]:
    if isinstance(fits, list | tuple):
        fits = {f"Model {number}": fit for number, fit in enumerate(fits, 1)}
    given = fits if isinstance(fits, Mapping) else {"": fits}
    named = {one_line(str(name)): fit for name, fit in given.items()}
    if not named or len(named) < len(given):
        raise DataError("table needs a fit, or a dict of fits with different names.")
    for fit in named.values():
        check_fit(fit, "table")
    return named


def _as_dict[T](given: Mapping[str, T] | None, keyword: str) -> dict[str, T]:
    if given is not None and not isinstance(given, Mapping):
        raise DataError(f"{keyword} must be a dict by variable, not a {type(given).__name__}.")
    return dict(given or {})


def _check_names(keyword: str, given: Iterable[str], known: Sequence[str]) -> None:
    for name in given:
        if name not in known:
            raise DataError(
                f"{keyword} names {name!r}, but it can name only "
                f"{listed(map(repr, dict.fromkeys(known))) or 'numeric variables'}."
                f"{did_you_mean(name, known)}"
            )


def _counts(fit: Fit, predictors: Sequence[Predictor], labels: Labels) -> Column:
    if not fit.has_rows:
        return {}
    found = counts.count_levels(fit, predictors)
    return {
        Key(block, (name,), (value,)): Cell("", "", counts.cell(fit.outcome, cases, event), ())
        for event, block in enumerate(blocks(fit, labels), 1)
        for (name, value), cases in found.items()
    }


def _shared(tallies: Mapping[str, Column]) -> Column | None:
    """One column of counts, if the models are of the same cases."""
    merged = {key: cell for tally in tallies.values() for key, cell in tally.items()}
    agree = all(tally.items() <= merged.items() for tally in tallies.values())
    return merged if agree else None


def _crude(
    fit: Fit, predictors: Sequence[Predictor], labels: Labels, tail: float
) -> tuple[Column, list[str]]:
    column, by_default = dict[Key, Cell](), []
    for predictor in counted(predictors, "Crude fits"):
        if (alone := crude_fit(fit, predictor.variables)) is not None:
            column |= estimates(alone, [predictor], labels, tail)
            if fit.prior.call is not None and not keeps_prior(fit, alone.terms):
                by_default.append(labels.variable(predictor.name))
    kept = "rows and groups" if fit.design.groups else "sets" if fit.outcome.strata else "rows"
    prior = "the default prior" if fit.prior.call is None else "the same priors on its terms"
    but = f" (the default for {listed(by_default)})" if by_default else ""
    return column, [f"A crude model has one variable, the same {kept}, and {prior}{but}."]
