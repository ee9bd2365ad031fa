"""Join fits to imputed copies of the data into one posterior.

The posterior given the observed data is the average, over imputations, of the posteriors given
each completed copy. So the copies' draws are put end to end (Gelman and others 2013, section 18.2).
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, replace

import numpy as np
import pandas as pd

from bayeslogit.analysis.arguments import check_fit
from bayeslogit.analysis.estimate import Estimate
from bayeslogit.analysis.imputations import too_few
from bayeslogit.analysis.result import Imputation, Result
from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array
from bayeslogit.data.dataset import Dataset, restore_design
from bayeslogit.data.design import Design
from bayeslogit.data.formula.design import FormulaDesign
from bayeslogit.data.formula.expressions import State, Transformed
from bayeslogit.data.formula.splines import BSpline, CubicSpline, Spline
from bayeslogit.data.formula.transforms import Scale
from bayeslogit.errors import DataError, warn
from bayeslogit.fit import Fit


@progress("Pooling")
def pool(fits: Iterable[Result]) -> Fit:
    """Join fits of one model to imputed copies of the data.

    Parameters
    ----------
    fits
        Two or more fits with the same formula, options and number of draws. Their rows and outcomes
        must be the same, in the same order.

    Returns
    -------
    Fit
        With all their draws. An analysis of the fitted rows takes each draw with the copy that it
        came from. It is not `exact`, and has no evidence.
    """
    if not isinstance(fits, Iterable):
        raise DataError("pool takes a list of fits, one for each imputed copy of the data.")
    given = list(fits.values() if isinstance(fits, Mapping) else fits)
    for fit in given:
        check_fit(fit, "pool")
    copies = [copy for fit in given for copy in fit.imputations or [fit]]
    if len(copies) < 2:
        raise DataError("pool needs fits to two or more imputed copies of the data.")
    _require_alike(copies)
    if caution := too_few(pooled := joined(copies)):
        warn(caution)
    return pooled


def joined(copies: Sequence[Result]) -> Fit:
    """Pool fits that are known to be of one model."""
    effects = zip(*(copy.level_effects for copy in copies), strict=True)
    pooled = replace(
        Fit(**{field.name: getattr(copies[0], field.name) for field in fields(Fit)}),
        draws=pd.concat([copy.draws for copy in copies], ignore_index=True),
        group_draws=pd.concat([copy.group_draws for copy in copies], ignore_index=True),
        level_effects=tuple(np.concatenate(same, axis=-1) for same in effects),
        sampler=min(copies, key=lambda copy: copy.independent).sampler,
        chains=len(copies) * math.gcd(*(copy.chains for copy in copies)),
        acceptance_rate=None,
        proposals=None,
        evidence=None,
        prior=max(copies, key=lambda copy: copy.prior.widened).prior,
        diagnostics=_diagnostics(copies),
        mode=_mean_mode([copy.mode for copy in copies]),
        unidentified={term: why for c in copies for term, why in c.held_by_prior.items()},
    )
    own = [Imputation(copy.data, copy.prior, copy.group_prior, copy.seed) for copy in copies]
    return with_copies(pooled, own)


def with_copies[F: Fit](fit: F, copies: Sequence[Imputation]) -> F:
    """The fit with these copies' rows, under one design that covers them all."""
    datasets = [copy.data for copy in copies if copy.data is not None]
    outcomes = _outcomes(datasets[0])
    for number, data in enumerate(datasets[1:], 2):
        if not np.array_equal(outcomes, _outcomes(data)):
            raise DataError(
                f"Copies 1 and {number} have different outcomes. Keep the rows in one order, and "
                "impute only predictors: leave out the rows whose outcome was missing."
            )
    design = _covering([data.design for data in datasets])
    pooled = tuple(
        copy._replace(data=replace(data, design=design))
        for copy, data in zip(copies, datasets, strict=True)
    )
    mode = replace(fit.mode, design=design)
    return replace(fit, design=design, mode=mode, data=None, pooled=pooled)


def _require_alike(copies: Sequence[Result]) -> None:
    settings = _settings(copies[0])
    for number, copy in enumerate(copies[1:], 2):
        for name, value in _settings(copy).items():
            if value != settings.get(name):
                raise DataError(
                    f"Fits 1 and {number} cannot be pooled: they differ in {name} "
                    f"({settings.get(name)!s:.100}, and {value!s:.100}). Fit one model, with the "
                    "same options, to complete copies of one table."
                )
    _require_same_columns([copy.design for copy in copies])


def _settings(fit: Result) -> dict[str, object]:
    design, outcome = fit.design, fit.outcome
    return {
        "their formulas": design.formula and " ".join(design.formula.split()),
        "their outcomes": outcome.event,
        "their families": (outcome.kind, outcome.link),
        "their numbers of rows": fit.require_data().tally.rows,
        "their weights": outcome.weights and (outcome.weights, outcome.weighting),
        "their clusters, strata or offsets": (outcome.cluster, outcome.strata, design.offset),
        **{f"the values of {name!r}": v.levels or v.kind for name, v in design.variables.items()},
        **{f"the groups of {term.factor!r}": term.levels for term in design.groups},
        "their terms": fit.terms,
        "their priors": (fit.prior.call, fit.group_prior and fit.group_prior.calls),
        "their numbers of draws": len(fit.draws),
    }


def _outcomes(data: Dataset) -> Array:
    names = [name for name in (data.outcome.name, data.outcome.trials) if name]
    return np.vstack(data.frames.collect(lambda frame: frame[names].to_numpy()))


def _require_same_columns(designs: Sequence[Design]) -> None:
    """A transform that learns from an imputed column gives each copy other coefficients."""
    formulas = [design for design in designs if isinstance(design, FormulaDesign)]
    parts = formulas[0].parsed.components if formulas else ()
    for node in (node for part in parts for node in reversed([*part.walk()])):
        if not isinstance(node, Transformed):
            continue
        states = [design.state[node.text] for design in formulas]
        numbers = np.array([np.hstack([0, *(v or 0 for v in state.values())]) for state in states])
        if not np.allclose(numbers, numbers[0], rtol=1e-10, atol=0):
            raise DataError(
                f"The fits cannot be pooled: {node.text} depends on the imputed values, so its "
                "coefficients mean something else in each copy. "
                f"In its place, write {_fixed(node, states)}."
            )


def _fixed(node: Transformed, states: Sequence[State]) -> str:
    """Nearly the same transform, with nothing left to learn from the data."""
    transform, x = node.transform, node.arguments[0].text or "..."
    if isinstance(transform, Scale):
        centre, scale = (np.mean([state[key] for state in states]) for key in ("centre", "scale"))
        return f"scale({x}, center={_rounded(centre, scale)}, scale={_rounded(scale, scale)})"
    if not isinstance(transform, Spline):
        return f"poly({x}, {len(transform.names)}, raw=True)"
    knots = np.array([state["knots"] for state in states])
    span = np.ptp(knots)
    inner = ", ".join(_rounded(knot, span) for knot in knots.mean(axis=0)[1:-1])
    lower, upper = _rounded(knots.min(), span, math.floor), _rounded(knots.max(), span, math.ceil)
    name = "cc" if isinstance(transform, CubicSpline) and transform.cyclic else "ns"
    name, degree = (
        ("bs", f", degree={transform.degree}") if isinstance(transform, BSpline) else (name, "")
    )
    return f"{name}({x}, knots=[{inner}]{degree}, lower_bound={lower}, upper_bound={upper})"


def _rounded(value: float, size: float, how: Callable[[float], int] = round) -> str:
    """To about a thousandth of `size`."""
    unit = 10.0 ** (math.floor(math.log10(size)) - 2)
    return f"{how(value / unit) * unit:.15g}"


def _covering(designs: Sequence[Design]) -> Design:
    """The copies' common design, with each variable's range and mean over them all."""
    if all(design.variables == designs[0].variables for design in designs):
        return designs[0]
    described = designs[0].to_json()
    for name, variable in designs[0].variables.items():
        if variable.kind != "factor":
            each = [design.variables[name] for design in designs]
            low, high = min(v.low for v in each), max(v.high for v in each)
            mean = float(np.mean([v.mean for v in each]))
            described["variables"][name] |= {"low": low, "high": high, "mean": mean}
    return restore_design(described)


def _diagnostics(copies: Sequence[Result]) -> dict[str, float]:
    """The worst of each check, which is made within a copy, as the copies are meant to differ."""
    found = pd.DataFrame([copy.diagnostics for copy in copies])
    rules = {"ess_bulk": "min", "ess_tail": "min", "df": "min", "divergences": "sum"}
    worst = {name: float(found[name].agg(rules.get(name, "max"))) for name in found}
    draws = np.array([np.hstack([c.draws, c.group_draws.reindex(c.draws.index)]) for c in copies])
    within, between = draws.var(axis=1).mean(axis=0), draws.mean(axis=1).var(axis=0, ddof=1)
    return worst | {"missing_information": float(np.max(between / (between + within)))}


def _mean_mode(modes: Sequence[Estimate]) -> Estimate:
    """The copies' modes, joined by Rubin's rules."""
    coef, se = (pd.concat([getattr(m, name) for m in modes], axis=1) for name in ("coef", "se"))
    variance = (se**2).mean(axis=1) + (1 + 1 / len(modes)) * coef.var(axis=1)
    effects = zip(*(mode.level_effects for mode in modes), strict=True)
    return replace(
        modes[0],
        coef=coef.mean(axis=1).rename("coef"),
        se=(variance**0.5).rename("se"),
        deviance=float(np.mean([mode.deviance for mode in modes])),
        level_effects=tuple(np.mean(same, axis=0) for same in effects),
    )
