"""What a fit says about itself: for people, and as JSON for programs."""

import math
import re
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.analysis.display import Layout, amount, plural, to_precision
from bayeslogit.analysis.estimands.summary import group_summary, summary
from bayeslogit.analysis.imputations import too_few
from bayeslogit.analysis.result import Result
from bayeslogit.core.rows import Array
from bayeslogit.data.tally import survey_like
from bayeslogit.errors import listed
from bayeslogit.reporting import groups

MOST_LEVELS, FIRST_LEVELS = 100, 10  # of a term with more coefficients, only the first are printed
SAMPLERS = {
    "ancestral": "ancestral sampling",
    "rejection": "rejection sampling",
    "hmc": "Hamiltonian Monte Carlo",
    "metropolis": "independence Metropolis",
    "nuts": "PyMC's NUTS",
}
HELD = {
    "separated": "the data are separated, so the likelihood sets no limit",
    "collinear": "the columns are collinear, so the data cannot tell them apart",
}


def layout(fit: Result, prob: float = 0.95) -> Layout:
    """The printout of a fit."""
    facts = [
        ("Formula", fit.design.formula or f"none ({plural(len(fit.design.terms), 'column')})"),
        ("Outcome", _levels(fit)) if fit.outcome.levels else ("Event", _event(fit)),
        ("Rows", _rows(fit)),
        *_structure(fit),
        *([("Offset", fit.design.offset)] if fit.design.offset else []),
        *(("" if i else "Priors", line) for i, line in enumerate(priors(fit))),
        *_sampling(fit),
    ]
    shown, cut = _shortened(fit.terms)
    notes = [cut, _key(fit), *_held(fit), survey_like(fit.outcome, fit.tally), too_few(fit)]
    title = f"Bayesian {fit.outcome.family.title} regression"
    return Layout(title, facts, _table(fit, prob, shown), tuple(filter(None, notes)))


def to_dict(fit: Result, prob: float = 0.95) -> dict[str, Any]:
    """The printout as plain values that strict JSON can hold."""
    content = {
        "formula": fit.design.formula,
        "event": fit.outcome.event,
        "link": fit.outcome.family.link,
        "rows": fit.tally.rows,
        "cases": fit.tally.cases,
        "events": fit.tally.events,
        "left_out": fit.tally.left_out,
        "missing": fit.tally.missing,
        "priors": priors(fit),
        "weighting": fit.outcome.weights and fit.outcome.weighting,
        "cluster": fit.outcome.cluster,
        "sampler": fit.sampler,
        "exact": fit.exact,
        "design_based": fit.design_based,
        "draws": len(fit.draws),
        "imputations": len(fit.pooled) or None,
        "seed": fit.seed,
        "acceptance_rate": fit.acceptance_rate,
        "proposals": fit.proposals,
        "log_evidence": fit.log_evidence,
        "log_evidence_se": fit.log_evidence_se,
        "diagnostics": fit.diagnostics,
        "prob": prob,
        "coefficients": summary(fit, prob).to_dict("index"),
        "held_by_prior": fit.held_by_prior,
    }
    content["family"] = fit.outcome.kind
    if fit.outcome.levels:
        content["levels"] = dict(zip(fit.outcome.levels, fit.tally.by_level, strict=True))
    if fit.outcome.strata:
        content |= {"strata": fit.outcome.strata, "sets": fit.tally.sets}
        content["idle_sets"] = fit.tally.idle_sets
    if fit.design.groups:
        content["groups"] = groups.sizes(fit)
        content["group_parameters"] = group_summary(fit, prob).drop(columns="map").to_dict("index")
        content["decided_by_prior"] = groups.decided_by_prior(fit)
    return {name: _strict(value) for name, value in content.items()}


def priors(fit: Result) -> list[str]:
    """The priors in force, a line for each."""
    return [*fit.prior.description, *(fit.group_prior.description if fit.group_prior else ())]


def _key(fit: Result) -> str:
    """How to read the table."""
    family = fit.outcome.family
    sentences = [f"Coefficients are on the {family.scale.replace(' ', '-')} scale."]
    if fit.outcome.kind == "ordinal":
        sentences.append("A positive one favours higher levels. A term with a bar is a cutpoint.")
    elif fit.outcome.kind == "multinomial":
        sentences.append(f"Each sets a level against {fit.outcome.levels[0]}.")
    elif fit.outcome.strata:
        sentences.append("They compare rows within a set, and give no absolute risks.")
    if not fit.design.groups:
        mode = "the mean of the copies' posterior modes" if fit.pooled else "the posterior mode"
        return " ".join([*sentences, f"MAP is {mode}, found by IRLS."])
    subject = "They and their odds ratios" if family.has_odds_ratios else "They"
    within = f"{subject} hold within a group; effect() averages over the groups."
    return " ".join([*sentences, within, "IRLS is penalised IRLS at the sds' posterior medians."])


def _levels(fit: Result) -> str:
    joint = " < " if fit.outcome.kind == "ordinal" else ", "
    counts = zip(fit.outcome.levels, fit.tally.by_level, strict=True)
    return f"{fit.outcome.name}: " + joint.join(f"{level} ({amount(n)})" for level, n in counts)


def _structure(fit: Result) -> list[tuple[str, str]]:
    """The matched sets or the groups."""
    if fit.outcome.strata:
        text = f"{fit.tally.sets:,} by {fit.outcome.strata}"
        if idle := fit.tally.idle_sets:
            text += f"; {idle:,} more with no case or no control, and so no information"
        return [("Matched sets", text)]
    counts = [f"{count:,} by {factor}" for factor, count in groups.sizes(fit).items()]
    return [("Groups", "; ".join(counts))] if counts else []


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(name): _strict(item) for name, item in value.items()}
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _event(fit: Result) -> str:
    events, cases = fit.tally.events, fit.tally.cases
    share = f"{100 * events / cases:.3g}%"
    if fit.outcome.weighting == "sampling":
        return f"{fit.outcome.event}, in a weighted {share} of {plural(cases, 'case')}"
    if fit.outcome.weights and fit.outcome.weighting == "power":
        return f"{fit.outcome.event}, in {share} of a total weight of {cases:,.6g}"
    return f"{fit.outcome.event}, in {amount(events)} of {plural(cases, 'case')} ({share})"


def _rows(fit: Result) -> str:
    tally = fit.tally
    text = f"{tally.rows:,} used"
    if fit.outcome.weights:
        text += f", with {fit.outcome.weighting} weights {fit.outcome.weights}"
    if fit.outcome.cluster:
        text += f", in {plural(fit.diagnostics['units'], 'cluster')} by {fit.outcome.cluster}"
    if tally.left_out:
        text += f"; {tally.left_out:,} left out"
    if tally.missing:
        text += f" (missing: {listed(f'{name} {n:,}' for name, n in tally.missing.items())})"
    return text


def _sampling(fit: Result) -> list[tuple[str, str]]:
    kind = "exact and independent" if fit.independent else f"from {fit.chains} Markov chains"
    if fit.design_based:
        kind = "design-based and independent" if fit.independent else f"design-based, {kind}"
    facts = [("Draws", f"{len(fit.draws):,} {kind}, by {SAMPLERS[fit.sampler]} (seed {fit.seed})")]
    if fit.pooled:
        kind = f"{'design-based, ' * fit.design_based}pooled from {len(fit.pooled)} imputed copies"
        missing = f"up to {fit.diagnostics['missing_information']:.0%} of a term's variance"
        facts = [("Draws", f"{len(fit.draws):,} {kind}, by {SAMPLERS[fit.sampler]}")]
        facts.append(("Imputation", f"differences between the copies make {missing}"))
    if fit.design_based:
        facts.append(("Design", _design(fit.diagnostics)))
    if not fit.independent:
        facts.append(("Convergence", _convergence(fit.diagnostics)))
    if fit.acceptance_rate is not None:
        tries = f" of {fit.proposals:,} proposals" if fit.proposals else ""
        facts.append(("Acceptance rate", f"{100 * fit.acceptance_rate:.3g}%{tries}"))
    if fit.exact and fit.log_evidence is not None:  # for chains it would take a pass of its own
        error = f" (standard error {fit.log_evidence_se:.2g})" if fit.log_evidence_se else ""
        facts.append(("Log evidence", f"{fit.log_evidence:,.3f}{error}"))
    return facts


def _design(found: dict[str, float]) -> str:
    return (
        f"sandwich covariance, with a mean design effect of {found['design_effect']:.3g}; "
        f"t tails on {found['df']:,.0f} degrees of freedom"
    )


def _convergence(worst: dict[str, float]) -> str:
    text = (
        f"R-hat at most {worst['rhat']:.3f}; "
        f"ESS at least {worst['ess_bulk']:,.0f} (bulk) and {worst['ess_tail']:,.0f} (tail)"
    )
    divergences = worst.get("divergences")
    return f"{text}; {plural(divergences, 'divergence')}" if divergences else text


def _shortened(terms: tuple[str, ...]) -> tuple[Array, str]:
    """The positions of the coefficients to print, and a note on any that are left out."""
    by_term: dict[str, list[int]] = {}
    for position, name in enumerate(terms):
        by_term.setdefault(re.sub(r"\[.*?\]", "", name), []).append(position)
    long = {term: at for term, at in by_term.items() if len(at) > MOST_LEVELS}
    hidden = [position for at in long.values() for position in at[FIRST_LEVELS:]]
    counts = listed(f"the {len(at):,} coefficients of {term}" for term, at in long.items())
    note = f"Only the first {FIRST_LEVELS} of {counts} are shown. summary() has them all, and so "
    return np.delete(np.arange(len(terms)), hidden), f"{note}has --json." if long else ""


def _table(fit: Result, prob: float, shown: Array) -> pd.DataFrame:
    numbers = summary(fit, prob, shown)[["mean", "sd", "lower", "upper", "map"]]
    rows = [to_precision(row, error=row[1]) for row in numbers.to_numpy()]
    if fit.design.groups:
        spreads = group_summary(fit, prob)[["mean", "sd", "lower", "upper"]]
        rows += [[*to_precision(row, error=row[1]), ""] for row in spreads.to_numpy()]
    ends = f"{50 - 50 * prob:g}%", f"{50 + 50 * prob:g}%"
    columns = ["mean", "sd", *ends, "IRLS" if fit.design.groups else "MAP"]
    return pd.DataFrame(rows, [*numbers.index, *fit.group_draws], columns)


def _held(fit: Result) -> list[str]:
    held = fit.held_by_prior
    reasons = {why: [term for term in held if held[term] == key] for key, why in HELD.items()}
    notes = [
        f"The prior alone holds {listed(terms, 20)} in place: {why}."
        for why, terms in reasons.items()
        if terms
    ]
    if decided := groups.decided_by_prior(fit):
        notes.append(
            f"The prior largely decides how large {listed(decided, 20)} may be, as the groups are "
            "too few or too small. Try another sd_prior= to see what depends on it."
        )
    return notes
