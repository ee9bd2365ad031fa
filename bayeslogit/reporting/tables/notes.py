"""A table's footnotes: what the estimates are, whom they come from, and under which priors."""

from collections.abc import Mapping, Sequence

from bayeslogit.errors import listed
from bayeslogit.fit import Fit
from bayeslogit.reporting.labels import Labels
from bayeslogit.reporting.numbers import count
from bayeslogit.reporting.tables.contrasts import Predictor, contrasts_of


def by_model(sentences: Mapping[str, Sequence[str]]) -> list[str]:
    """A note for what holds for all the models, and one for each that has more to say."""
    first, *others = sentences.values()
    shared = [line for line in first if all(line in other for other in others)]
    own = {name: [s for s in lines if s not in shared] for name, lines in sentences.items()}
    notes = [" ".join(shared), *(f"{name}: {' '.join(own[name])}" for name in own if own[name])]
    return list(filter(None, notes))


def about(fit: Fit, labels: Labels) -> list[str]:
    """The model, the sample and the priors, a sentence each."""
    priors = fit.prior.description + (fit.group_prior.description if fit.group_prior else ())
    stated = "; ".join(priors).replace("default: ", "by default ")
    pooled = f"Pooled from {len(fit.pooled)} imputed copies of the data; counts are their means."
    sample = [*_sample(fit, labels), *[pooled] * bool(fit.pooled)]
    return [*_kind(fit, labels), *sample, f"Priors: {stated}."]


def conditions(fit: Fit, predictors: Sequence[Predictor], labels: Labels) -> list[str]:
    """Where each estimate that is marked `GIVEN` holds, and what an interaction's rows are."""
    found = {c.predictors: c.given for c in contrasts_of(fit.design, predictors) if c.given}
    ratios = fit.outcome.family.has_odds_ratios
    key = "multiply these odds ratios" if ratios else "add to these coefficients"
    return [f"An interaction's rows {key}."] * bool(found) + [
        f"{' × '.join(labels.variable(p.name) for p in own)} is shown for "
        + " and ".join(
            f"{labels.variable(p.name)} = {labels.level(p.name, p.values[0])}" for p in given
        )
        + "."
        for own, given in found.items()
    ]


def _kind(fit: Fit, labels: Labels) -> list[str]:
    outcome, family = fit.outcome, fit.outcome.family
    name, event = labels.variable(outcome.name), ""
    if outcome.trials:
        event = f" out of {labels.variable(outcome.trials)}"
    elif outcome.kind == "ordinal":
        event = f" ({' < '.join(labels.level(outcome.name, level) for level in outcome.levels)})"
    elif not outcome.levels and not outcome.computed_from:
        event = f" = {labels.level(outcome.name, outcome.level)}"
    elif outcome.computed_from and not outcome.levels and not outcome.level:
        event = " being false"
    lines = [f"Bayesian {family.title} regression of {name}{event}."]
    if not family.has_odds_ratios:
        lines.append(f"Coefficients are on the {family.scale} scale, and are not log odds ratios.")
    if outcome.kind == "ordinal":
        above = "An odds ratio above 1" if family.has_odds_ratios else "A positive coefficient"
        lines.append(f"{above} favours higher levels, alike at every cutpoint.")
    if outcome.kind == "multinomial":
        lines.append("Each odds ratio is for one level against the first (a relative risk ratio).")
    if outcome.strata:
        lines.append("Odds ratios compare members of the same matched set.")
    if groups := dict.fromkeys(labels.variable(v) for g in fit.design.groups for v in g.variables):
        lines.append(
            f"Estimates are conditional on the groups ({listed(groups)}): they hold within a "
            "typical group, and are not averages over the population."
        )
    if fit.design.offset:
        lines.append(f"The offset is {labels.variable(fit.design.offset)}.")
    return lines


def _sample(fit: Fit, labels: Labels) -> list[str]:
    outcome, tally, weights = fit.outcome, fit.tally, labels.variable(fit.outcome.weights or "")
    size = f"n = {count(tally.cases)}"
    if outcome.weights and outcome.weighting != "frequency":
        sampled = outcome.weighting == "sampling"  # these average one a case
        size = f"{size if sampled else count(tally.rows, 'row')}, with {outcome.weighting} weights "
        size += f"({weights})"
    elif outcome.strata:
        size += f", with {count(tally.events, 'case')}, in {count(tally.sets, 'matched set')}"
        size += f" and {count(tally.idle_sets)} without a case or a control" * bool(tally.idle_sets)
    elif outcome.levels:
        pairs = zip(outcome.levels, tally.by_level, strict=True)
        size += f" ({'; '.join(f'{labels.level(outcome.name, k)} {count(n)}' for k, n in pairs)})"
    else:
        size += f", with {count(tally.events, 'event')}"
    for factor, group in {group.factor: group for group in fit.design.groups}.items():
        size += f", in {count(len(group.levels), 'group')} by {labels.variable(factor)}"
    if outcome.cluster:
        clusters = count(fit.diagnostics["units"], "cluster")
        size += f", in {clusters} by {labels.variable(outcome.cluster)}"
    if tally.left_out:
        size += f"; {count(tally.left_out, 'incomplete row')} left out"
    lines = [f"{size}."]
    if fit.design_based:
        lines.append("Intervals are design-based, from the sandwich covariance.")
    return lines
