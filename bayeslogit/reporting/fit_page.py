"""The report of one fit. This gathers its tables and figures; templates/report/ words them."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from bayeslogit.analysis.arguments import FEWEST_DRAWS, check_fit
from bayeslogit.analysis.checks.sensitivity import parameters, prior_driven
from bayeslogit.analysis.estimands.marginals import prior_marginals
from bayeslogit.analysis.export import in_chains
from bayeslogit.analysis.imputations import too_few
from bayeslogit.analysis.subsets import frame_of
from bayeslogit.core.progress import progress
from bayeslogit.core.threads import single_threaded_blas
from bayeslogit.data.tally import survey_like
from bayeslogit.errors import BayesLogitError
from bayeslogit.fit import Fit
from bayeslogit.io.atomic import writable
from bayeslogit.model import Model
from bayeslogit.reporting import (
    checks,
    curves,
    figures,
    group_section,
    groups,
    printout,
    recipe,
    terms,
)
from bayeslogit.reporting.agreement import Comparison, compare_samplers
from bayeslogit.reporting.findings import Values, findings
from bayeslogit.reporting.images import STRIP, Image, canvas
from bayeslogit.reporting.numbers import fixed, places
from bayeslogit.reporting.pages import render, write_pages
from bayeslogit.reporting.printout import SAMPLERS
from bayeslogit.reporting.steering import LONG_TABLE, Steering, steer
from bayeslogit.samplers.diagnostics import diagnose, suspects

MOST_DENSITIES = 12
MOST_COMPARED = 200  # coefficients: of more, the MLE or Firth's estimate can outlast the whole fit
BRIDGE_BUDGET = 2e9  # rows by terms by draws, which bridge sampling takes in about a second


@progress("Writing the report")
def report(
    fit: Fit,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    labels: Mapping[str, str] | None = None,
    exposure: str | None = None,
    design: str = "observational",
    new: object = None,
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
    title
        The page's heading. By default it names the outcome.
    labels
        Words for columns and for their levels, as in ``{"race": "Race", "race=1": "White"}``.
        They add to the labels that the fitted table had.
    exposure
        The variable that the study is about. It leads the page, and any other factor with more
        than ten levels is then only adjusted for.
    design
        "observational" states associations. "randomised" states the exposure's effect as causal.
        "case-control" shows odds ratios and no absolute risk.
    new
        Other rows with their outcomes, on which to validate the model.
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
    steering = steer(fit, title, labels, exposure, design)
    with ExitStack() as stack:
        for rows in filter(None, (copy.data for copy in fit.copies)):
            rows.borrowed.require_unchanged()  # once, and not for each figure
            stack.enter_context(rows.borrowed.trusted())
        stack.enter_context(single_threaded_blas())  # its idle threads would spin beside ours
        page = _page(fit, steering, new, check, command)
    write_pages({os.fspath(path): page})
    return Path(path)


def _page(fit: Fit, steering: Steering, new: object, check: bool | Fit, command: str | None) -> str:
    validation = checks.external(fit, steering, new)
    other = Model.of(fit).fit("nuts", seed=fit.seed + 1) if check is True else check or None
    held, decided = fit.held_by_prior, groups.decided_by_prior(fit)
    driven = [] if fit.design_based else prior_driven(fit)
    return render(
        "bayeslogit.reporting",
        "report.html",
        fit=fit,
        family=fit.outcome.family,
        steering=steering,
        long_table=LONG_TABLE,
        label=steering.labels.variable,
        level=steering.labels.level,
        mode=curves.mode_name(fit),
        priors=printout.priors(fit),
        survey_like=survey_like(fit.outcome, fit.tally),
        too_few=too_few(fit),
        held=held,
        decided=decided,
        driven=[term for term in driven if term not in held and term not in decided],
        factors=group_section.factors(fit, steering),
        spreads=fit.group_summary() if fit.design.groups else None,
        **findings(fit, steering),
        validation=validation,
        **checks.internal(fit, steering),
        **_coefficients(fit, steering, first=[*held, *driven]),
        **_sampling(fit),
        agreement=None if other is None else _agreement(fit, other, steering),
        command=command,
        call=recipe.python_call(fit),
        versions=recipe.versions(with_pymc=other is not None or fit.sampler == "nuts"),
    )


def _coefficients(fit: Fit, steering: Steering, first: list[str]) -> Values:
    """The table of estimates, and densities for all terms or else for those the prior moves."""
    summary, classical, obstacle = fit.summary(), None, None
    held = fit.held_by_prior
    exists = fit.data is not None and "collinear" not in held.values() and not fit.design.groups
    if exists and len(summary) > MOST_COMPARED:
        name, call = ("Firth's", "firth") if held else ("The maximum-likelihood", "mle")
        obstacle = f"{name} estimate of so many terms is left out: model.{call}() gives it."
    elif exists:
        try:
            classical = Model.of(fit).firth() if held else Model.of(fit).mle()
        except BayesLogitError as error:
            obstacle = str(error)
    priors = prior_marginals(fit)
    by_prior_share = (summary["sd"] / priors["scale"]).sort_values(ascending=False, kind="stable")
    uses = terms.uses_of(fit)
    folded = [term for term in summary.index if not uses[term].isdisjoint(steering.crowded)]
    exposed = [term for term in summary.index if steering.exposure in uses[term]][:3]
    ranked = dict.fromkeys([*exposed, *first, *by_prior_share.index])
    chosen = [term for term in ranked if term in uses and uses[term].isdisjoint(steering.nuisance)]
    chosen.sort(key=lambda term: term not in exposed and bool(uses[term] & set(steering.crowded)))
    chosen = chosen[: MOST_DENSITIES // (2 if len(summary) > LONG_TABLE else 1)]
    images: list[Image] = []
    for term in (term for term in summary.index if term in chosen):
        lower, upper = summary.loc[term, ["lower", "upper"]]
        ends = " to ".join(fixed(end, places(lower, upper)) for end in (lower, upper))
        with canvas(images, f"The prior and the posterior ({ends}) of {term}.", STRIP) as ax:
            figures.prior_posterior(ax, fit.draws[term], priors.loc[term])
    return {
        "summary": summary,
        "folded": folded,
        "flat": priors["scale"].isna(),
        "classical": classical,
        "obstacle": obstacle,
        "densities": images,
    }


def _sampling(fit: Fit) -> Values:
    """For Markov chains, the traces of the two coefficients that mixed worst."""
    images: list[Image] = []
    if (chains := not fit.independent) and not fit.pooled:  # whose copies are meant to differ
        draws = parameters(fit)
        worst = suspects(by_chain := in_chains(fit, draws.to_numpy()))
        ess = diagnose(by_chain[..., worst])["ess_bulk"]
        for term in draws.columns[worst[ess.argsort()[:2]]]:
            with canvas(images, f"The draws of {term}, chain after chain.", (350, 190)) as ax:
                figures.trace(ax, draws[term], fit.chains)
    large = fit.tally.rows * fit.draws.size > BRIDGE_BUDGET
    return {
        "sampler": SAMPLERS[fit.sampler],
        "chains": chains,
        "traces": images,
        "slow_evidence": large and chains and fit.prior.has_evidence and fit.evidence is None,
    }


def _agreement(fit: Fit, other: Fit, steering: Steering) -> Comparison:
    names = [{"hmc": "HMC", "nuts": "NUTS"}.get(f.sampler, f.sampler.title()) for f in (fit, other)]
    if names[0] == names[1]:
        names[1] += " again"
    fits = dict(zip(names, (fit, other), strict=True))
    if fit.outcome.levels or not steering.absolute:
        return compare_samplers(fits, None)
    rows = frame_of((fit.copies[0].data or other.copies[0].require_data()).sample(3)).head(3)
    cases = [f"P(case {letter})" for letter in "ABC"[: len(rows)]]
    return compare_samplers(fits, rows, row_names=cases)
