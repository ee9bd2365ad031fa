"""The report of one fit. This gathers its tables and figures; templates/report/ words them."""

import os
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.analysis.arguments import FEWEST_DRAWS, check_fit
from bayeslogit.analysis.checks.agreement import least_mixed
from bayeslogit.analysis.checks.calibration import calibration
from bayeslogit.analysis.checks.loo import influential, loo
from bayeslogit.analysis.checks.predictive import predictive_check
from bayeslogit.analysis.checks.sensitivity import prior_driven
from bayeslogit.analysis.estimands import overview
from bayeslogit.analysis.estimands.marginals import prior_marginals
from bayeslogit.analysis.estimands.scenarios import typical_row
from bayeslogit.analysis.subsets import frame_of, in_memory
from bayeslogit.data.formula import shapes
from bayeslogit.data.tally import survey_like
from bayeslogit.errors import BayesLogitError, BayesLogitWarning, DataError
from bayeslogit.fit import Fit
from bayeslogit.io.atomic import writable
from bayeslogit.model import Model
from bayeslogit.reporting import curves, figures, recipe, terms
from bayeslogit.reporting.agreement import Comparison, compare_samplers
from bayeslogit.reporting.images import STRIP, Image, canvas, row_height
from bayeslogit.reporting.numbers import fixed, places
from bayeslogit.reporting.pages import render, write_pages
from bayeslogit.reporting.printout import SAMPLERS

CHECKED_ROWS = 20_000  # of more, the checks use a subsample
MOST_CURVES = 100
LEADING_CURVES = 40  # of a model with more variables than that
MOST_DENSITIES = 12
FOREST_ROWS = 25  # in one panel
MOST_FOREST_ROWS = 200


def report(
    fit: Fit,
    path: str | os.PathLike[str],
    *,
    check: bool | Fit = False,
    command: str | None = None,
) -> Path:
    """Write a fit's findings, checks and method as one self-contained HTML page.

    Parameters
    ----------
    fit
        A fit with at least 100 draws. Without its rows, the page leaves out what needs them.
    path
        The file to write. An earlier one is replaced only once the page is complete.
    check
        Also fit the model with PyMC's NUTS, and show whether the two agree. Another fit of the
        same model may be given instead.
    command
        The shell command that made the fit, to show beside the Python call.

    Returns
    -------
    Path
        The file written.
    """
    check_fit(fit, "report", FEWEST_DRAWS)
    writable(path)
    other = Model.of(fit).fit("nuts", seed=fit.seed + 1) if check is True else check or None
    held, driven = fit.held_by_prior, [] if fit.design_based else prior_driven(fit)
    page = render(
        "bayeslogit.reporting",
        "report.html",
        fit=fit,
        family=fit.outcome.family,
        survey_like=survey_like(fit.outcome, fit.tally),
        held=held,
        driven=[term for term in driven if term not in held],
        **_simplest(fit),
        **_odds_ratios(fit),
        **_effects(fit),
        **_checks(fit),
        **_coefficients(fit, held, first=[*held, *driven]),
        **_sampling(fit),
        agreement=None if other is None else _agreement(fit, other),
        command=command,
        call=recipe.python_call(fit),
        versions=recipe.versions(with_pymc=other is not None or fit.sampler == "nuts"),
    )
    write_pages({os.fspath(path): page})
    return Path(path)


def _simplest(fit: Fit) -> dict[str, Any]:
    """What the smallest models are fitted for: a lone probability, or the dose that gives half."""
    variables, overall, dose = fit.design.variables, None, None
    if not variables and not fit.design.offset:
        overall = fit.predict(pd.DataFrame(typical_row(fit.design), [0])).iloc[0].to_dict()
    elif len(variables) == 1 and not terms.stepped(fit.design):
        ((name, variable),) = variables.items()
        # dose_at refuses a factor, an offset or two crossings, and warns of a doubtful slope.
        with suppress(DataError, BayesLogitWarning), warnings.catch_warnings():
            warnings.simplefilter("error", BayesLogitWarning)
            found = fit.dose_at(0.5, name).to_dict()
            dose = found if variable.low <= found["median"] <= variable.high else None
    return {"overall": overall, "dose": dose}


def _odds_ratios(fit: Fit) -> dict[str, Any]:
    ratios = terms.odds_ratios(fit)
    surest = np.argsort(-np.abs(ratios["above"].to_numpy() - 0.5), kind="stable")
    drawn = ratios.iloc[np.sort(surest[:MOST_FOREST_ROWS])]
    panels = 1 if len(drawn) <= FOREST_ROWS else 2 * -(-len(drawn) // (2 * FOREST_ROWS))
    ends = figures.forest_ends(drawn)
    images: list[Image] = []
    for rows in np.array_split(np.arange(len(drawn)), panels) if len(drawn) else []:
        part = drawn.iloc[rows]
        alt = f"Forest plot of the odds ratios from {part.index[0]} to {part.index[-1]}, as tabled."
        with canvas(images, alt, (380, 55 + len(part) * row_height(drawn.index))) as ax:
            figures.forest(ax, part, ends)
    return {
        "slopes": terms.slopes(fit),
        "ratios": ratios,
        "forest": images,
        "forest_ends": ends,
        "forest_rows": len(drawn),
        "interactions": (pairs := terms.interactions(fit.design)),
        "interacting": list(dict.fromkeys(name for pair in pairs for name in pair)),
        "bent": list(shapes.bases(fit.design)),
        "stepped": terms.stepped(fit.design),
    }


def _effects(fit: Fit) -> dict[str, Any]:
    """Every contrast; each variable's most telling one, the clear and large first; the curves."""
    effects, immovable = overview.effects(fit), overview.immovable(fit)
    effects["clear"] = (effects["lower"] > 0) | (effects["upper"] < 0)
    effects["among"] = effects.groupby("variable")["mean"].transform("size")
    effects["size"] = effects["mean"].abs()
    leading = effects.sort_values(["clear", "size"], ascending=False).drop_duplicates("variable")
    if fit.data is None:
        names = [name for name in fit.design.variables if name not in immovable][:MOST_CURVES]
        sample, note = None, None
    else:
        most = MOST_CURVES if len(leading) <= MOST_CURVES else LEADING_CURVES
        drawn = set(leading["variable"].head(most))
        names = [name for name in fit.design.variables if name in drawn]
        data, note = in_memory(fit.data, overview.MOST_ROWS)
        sample = replace(fit, data=data)
    images, curve_note = curves.along(fit, sample, names)
    grouped, grouped_note = ([], None) if fit.data is None else curves.by_group(fit, immovable)
    return {
        "effects": list(effects.itertuples()),
        "leading": list(leading.itertuples()),
        "empty": list(dict.fromkeys(cell for cells in effects["empty"] for cell in cells)),
        "immovable": immovable,
        "curves": images,
        "grouped": grouped,
        "notes": {
            "effects": effects.attrs["note"],
            "curves": curve_note,
            "observed": note,
            "grouped": grouped_note,
        },
    }


def _checks(fit: Fit) -> dict[str, Any]:
    """The checks of fit, which need the rows."""
    if fit.data is None:
        return {"checked": False}
    cases = fit.tally.cases
    if fit.outcome.weighting == "power" and not fit.outcome.trials:  # powers are not counts
        cases = fit.tally.rows
    bins = int(np.clip(cases / 15, 4, 10))  # the rate of a smaller group is mere noise
    left_out = loo(fit, rows=CHECKED_ROWS)
    reliability = calibration(fit, bins=bins, rows=CHECKED_ROWS)
    simulated = predictive_check(fit, bins=bins, rows=CHECKED_ROWS)
    images: list[Image] = []
    with canvas(images, "Observed event rates against predicted ones, with the diagonal.") as ax:
        figures.reliability(ax, reliability.curve)
    alt = f"Each row's Pareto k: {left_out.unreliable:,} lie above the limit."
    with canvas(images, alt, (350, 190)) as ax:
        figures.pareto_k(ax, left_out)
    with canvas(images, "Observed event rates by group, over the range of simulated ones.") as ax:
        figures.predictive_check(ax, simulated.table)
    return {
        "checked": True,
        "loo": left_out,
        "influential": influential(fit, CHECKED_ROWS).attrs["positions"],
        "calibration": reliability,
        "simulated": simulated,
        "check_images": images,
    }


def _coefficients(fit: Fit, held: dict[str, str], first: list[str]) -> dict[str, Any]:
    """The table of estimates, and densities for all terms or else for those the prior moves."""
    summary, classical, obstacle = fit.summary(), None, None
    if fit.data is not None and "collinear" not in held.values():
        try:
            classical = Model.of(fit).firth() if held else Model.of(fit).mle()
        except BayesLogitError as error:
            obstacle = str(error)
    priors = prior_marginals(fit)
    by_prior_share = (summary["sd"] / priors["scale"]).sort_values(ascending=False, kind="stable")
    chosen = list(dict.fromkeys([*first, *by_prior_share.index]))[:MOST_DENSITIES]
    images: list[Image] = []
    for term in (term for term in fit.design.terms if term in chosen):
        lower, upper = summary.loc[term, ["lower", "upper"]]
        ends = " to ".join(fixed(end, places(lower, upper)) for end in (lower, upper))
        with canvas(images, f"The prior and the posterior ({ends}) of {term}.", STRIP) as ax:
            figures.prior_posterior(ax, fit.draws[term], priors.loc[term])
    return {
        "summary": summary,
        "flat": priors["scale"].isna(),
        "classical": classical,
        "obstacle": obstacle,
        "densities": images,
    }


def _sampling(fit: Fit) -> dict[str, Any]:
    """For Markov chains, the traces of the two coefficients that mixed worst."""
    images: list[Image] = []
    if chains := fit.sampler in ("hmc", "nuts"):
        for term in least_mixed(fit, 2):
            with canvas(images, f"The draws of {term}, chain after chain.", (350, 190)) as ax:
                figures.trace(ax, fit.draws[term], fit.chains)
    return {"sampler": SAMPLERS[fit.sampler], "chains": chains, "traces": images}


def _agreement(fit: Fit, other: Fit) -> Comparison:
    names = [{"hmc": "HMC", "nuts": "NUTS"}.get(f.sampler, f.sampler.title()) for f in (fit, other)]
    if names[0] == names[1]:
        names[1] += " again"
    rows = frame_of((fit.data or other.require_data()).sample(3)).head(3)
    cases = [f"P(case {letter})" for letter in "ABC"[: len(rows)]]
    return compare_samplers(dict(zip(names, (fit, other), strict=True)), rows, row_names=cases)
