"""A fit as arrays and a JSON description, and back. docs/saved-fits.md defines each entry.

To extend the format, add the entry to `write` and `restore`. If an earlier release would misread
the file, raise `FORMAT_VERSION`, and give the entry's value for older files in `_upgraded`.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.analysis.estimate import Estimate
from bayeslogit.analysis.result import Imputation
from bayeslogit.core.priors import Prior
from bayeslogit.core.priors.covariance import CovariancePrior
from bayeslogit.core.priors.groups import GroupPrior, parameter_names
from bayeslogit.core.rows import Array
from bayeslogit.data import dataset
from bayeslogit.data.groups import GroupTerm
from bayeslogit.data.outcome import Outcome
from bayeslogit.data.tally import Tally
from bayeslogit.io.saved import arrow, netcdf
from bayeslogit.io.saved.formulas import respelt
from bayeslogit.io.saved.netcdf import Archive, Variable
from bayeslogit.io.saved.rows import SavedFit
from bayeslogit.samplers.evidence import Evidence

type Json = dict[str, Any]

# The fit's attributes that JSON holds as they are.
_PLAIN = ["sampler", "chains", "seed", "request", "diagnostics", "acceptance_rate", "proposals"]
_PLAIN += ["checksum", "resolution", "missing_marks", "decimal_mark"]


def write(path: str | os.PathLike[str], fit: SavedFit, source: Json | None) -> None:
    """Write the file. `source` is the command's note of the file that it fitted."""
    chains, prior = fit.chains if len(fit.draws) % fit.chains == 0 else 1, fit.prior

    def by_chain(draws: Array, *dimensions: str) -> Variable:
        return ("chain", "draw", *dimensions), draws.reshape(chains, -1, *draws.shape[1:])

    text = json.dumps(_description(fit, source), default=lambda numbers: numbers.tolist())
    variables: dict[str, Variable] = {
        "posterior/coef": by_chain(fit.draws.to_numpy(), "term"),
        "bayeslogit/description": (("description_byte",), np.frombuffer(text.encode(), np.uint8)),
        "bayeslogit/map": (("term",), fit.mode.coef.to_numpy()),
        "bayeslogit/map_se": (("term",), fit.mode.se.to_numpy()),
        "bayeslogit/prior_root": (("law", "term"), prior.root),
        "bayeslogit/prior_centre": (("law",), prior.centre),
        "bayeslogit/prior_df": (("law",), prior.df),
    }
    labels: dict[str, Sequence[object]] = {"chain": range(chains), "term": fit.terms}
    labels["draw"] = range(len(fit.draws) // chains)
    if groups := fit.design.groups:
        variables["posterior/group"] = by_chain(fit.group_draws.to_numpy(), "parameter")
        labels["parameter"] = list(fit.group_draws)
    for k, name in enumerate(_names(groups)):
        level, column = axes = f"level_{name}", f"column_{name}"
        labels |= {level: groups[k].levels, column: groups[k].columns}
        variables[f"posterior/effects_{name}"] = by_chain(fit.level_effects[k].T, *axes)
        variables[f"bayeslogit/map_effects_{name}"] = axes, fit.mode.level_effects[k].T[0]
    if fit.pooled:
        for name in ("root", "centre"):
            each = np.array([getattr(copy.prior, name) for copy in fit.pooled])
            dimensions = ("imputation", "law", "term")[: each.ndim]
            variables[f"bayeslogit/imputed_prior_{name}"] = dimensions, each
    if fit.has_rows:
        parts = (copy.require_data().frames.collect(lambda frame: frame) for copy in fit.copies)
        rows = arrow.pack(pd.concat(chain.from_iterable(parts)))
        variables["bayeslogit/rows"] = ("rows_byte",), rows
    netcdf.write(path, variables, labels)


def _description(fit: SavedFit, source: Json | None) -> Json:
    return {name: getattr(fit, name) for name in _PLAIN} | {
        "log_evidence": fit.log_evidence,
        "log_evidence_se": fit.log_evidence_se,
        "design": fit.design.to_json(),
        "outcome": fit.outcome.to_json(),
        "tally": asdict(fit.tally),
        **_priors(fit),
        "pooled": [_priors(copy) | {"seed": copy.seed} for copy in fit.pooled],
        "deviance": fit.mode.deviance,
        "held_by_prior": fit.held_by_prior,
        "has_rows": fit.has_rows,
        "source": source,
    }


def _priors(fit: SavedFit | Imputation) -> Json:
    return {
        "prior": {name: getattr(fit.prior, name) for name in ("description", "call", "widened")},
        "group_prior": fit.group_prior and asdict(fit.group_prior),
    }


def describe(archive: Archive) -> Json:
    """The file's description, as the current format would have it."""
    return _upgraded(json.loads(archive["bayeslogit/description"].tobytes()), archive.version)


def restore(archive: Archive, with_rows: bool) -> SavedFit:
    """The inverse of `write`."""
    saved = describe(archive)
    design, outcome = dataset.restore_design(saved["design"]), Outcome.from_json(saved["outcome"])
    data: list[dataset.Dataset | None] = [None] * (len(saved["pooled"]) or 1)
    if with_rows and saved["has_rows"]:
        frame = arrow.unpack(archive["bayeslogit/rows"])
        if archive.version == 1 and outcome.weights and (frame[outcome.weights] % 1).any():
            outcome = _as_powers(outcome)
        size = len(frame) // len(data)
        copies = (frame.iloc[start : start + size] for start in range(0, len(frame), size))
        data = [dataset.restore(design, outcome, c, resolution=saved["resolution"]) for c in copies]
    elif archive.version == 1 and saved["tally"]["cases"] % 1:
        outcome = _as_powers(outcome)
    terms = pd.Index(outcome.family.terms(design.terms), name="term")
    coef = pd.Series(archive["bayeslogit/map"], terms, name="coef")
    se = pd.Series(archive["bayeslogit/map_se"], terms, name="se")
    evidence = saved["log_evidence"], saved["log_evidence_se"]
    fit = SavedFit(
        **{name: saved[name] for name in _PLAIN},
        draws=_draws(archive["posterior/coef"], terms),
        evidence=None if evidence[0] is None else Evidence(*evidence),
        mode=Estimate("MAP", coef, se, saved["deviance"], design, outcome),
        prior=outcome.family.restricted(_prior(archive, **saved["prior"])),
        design=design,
        outcome=outcome,
        tally=Tally(**saved["tally"]),
        data=None if saved["pooled"] else data[0],
        unidentified=saved["held_by_prior"],
    )
    if saved["pooled"]:
        fit = replace(fit, pooled=tuple(_imputations(fit, archive, saved["pooled"], data)))
    return _with_groups(fit, archive, saved["group_prior"]) if design.groups else fit


def _imputations(
    fit: SavedFit, archive: Archive, described: list[Json], data: list[dataset.Dataset | None]
) -> Iterator[Imputation]:
    roots, centres = (archive[f"bayeslogit/imputed_prior_{name}"] for name in ("root", "centre"))
    for own, root, centre, rows in zip(described, roots, centres, data, strict=True):
        prior = replace(_prior(archive, **own["prior"]), root=root, centre=centre)
        of_groups = own["group_prior"] and _group_prior(**own["group_prior"])
        yield Imputation(rows, fit.outcome.family.restricted(prior), of_groups, own["seed"])


def _draws(by_chain: Array, names: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(np.concatenate(by_chain), columns=names, copy=False)


def _prior(archive: Archive, description: list[str], **facts: Any) -> Prior:
    root, centre, df = (archive[f"bayeslogit/prior_{name}"] for name in ("root", "centre", "df"))
    return Prior(root, centre, df, tuple(description), **facts)


def _group_prior(terms: list[Json], description: list[str], calls: Json) -> GroupPrior:
    priors = (CovariancePrior(np.array(t["basis"]), tuple(t["powers"]), t["lkj"]) for t in terms)
    return GroupPrior(tuple(priors), tuple(description), calls)


def _with_groups(fit: SavedFit, archive: Archive, prior: Json) -> SavedFit:
    names = _names(fit.design.groups)
    effects = (archive[f"posterior/effects_{name}"] for name in names)
    modal = (archive[f"bayeslogit/map_effects_{name}"].T[..., None] for name in names)
    return replace(
        fit,
        group_draws=_draws(archive["posterior/group"], _parameters(fit.design.groups)),
        group_prior=_group_prior(**prior),
        level_effects=tuple(each.reshape(-1, *each.shape[2:]).T.copy() for each in effects),
        mode=replace(fit.mode, level_effects=tuple(modal)),
    )


def _parameters(groups: Sequence[GroupTerm]) -> pd.Index:
    return pd.Index([name for term in groups for name in parameter_names(term)], name="parameter")


def _names(groups: Sequence[GroupTerm]) -> list[str]:
    """Each term's factor as netCDF can name it, with the term's position if several share it."""
    factors = [re.sub(r"[/\x00-\x1f]", "_", term.factor) for term in groups]
    return [f"{name}_{k}" if factors.count(name) > 1 else name for k, name in enumerate(factors)]


def _upgraded(saved: Json, version: int) -> Json:
    """Bring an older description up to date, unless its classes have the right defaults."""
    if version < 2:
        saved |= {"has_rows": saved["resolution"] is not None, "checksum": None, "source": None}
        notation = (design := saved["design"])["notation"]
        if design["formula"] is not None:
            design["formula"] = respelt(design["formula"], design["columns"], design["reserved"])
        saved |= {"missing_marks": notation["missing"], "decimal_mark": notation["decimal"]}
    return {"pooled": []} | saved


def _as_powers(outcome: Outcome) -> Outcome:
    """In version 1 `weights=` took fractions too, which were what `power_weights=` are now."""
    given = {"power_weights" if k == "weights" else k: v for k, v in outcome.given.items()}
    return replace(outcome, weighting="power", given=given)
