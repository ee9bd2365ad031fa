"""A fit as arrays and a JSON description, and back. docs/saved-fits.md defines each entry.

To extend the format, add the entry to `contents` and `restore`. If an earlier release would misread
the file, raise `FORMAT_VERSION`, and give the entry's value for older files in `_upgraded`.
"""

import json
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from bayeslogit.analysis.estimate import Estimate
from bayeslogit.core.priors import Prior
from bayeslogit.core.rows import Array
from bayeslogit.data import dataset
from bayeslogit.data.outcome import Outcome
from bayeslogit.io.saved import arrow
from bayeslogit.io.saved.netcdf import Archive
from bayeslogit.io.saved.rows import SavedFit

type Json = dict[str, Any]

# The fit's attributes that JSON holds as they are.
_PLAIN = ["sampler", "chains", "seed", "request", "diagnostics", "acceptance_rate", "proposals"]
_PLAIN += ["log_evidence", "log_evidence_se", "checksum", "resolution"]


def contents(fit: SavedFit, source: Json | None) -> dict[str, Array]:
    """The file's arrays. `source` is the command's note of the file that it fitted."""
    prior = fit.prior
    description = {name: getattr(fit, name) for name in _PLAIN} | {
        "design": fit.design.to_json(),
        "outcome": fit.outcome.to_json(),
        "tally": asdict(fit.tally),
        "prior": {"description": prior.description, "call": prior.call, "widened": prior.widened},
        "deviance": fit.mode.deviance,
        "held_by_prior": fit.held_by_prior,
        "has_rows": fit.data is not None,
        "source": source,
    }
    text = json.dumps(description, default=lambda numbers: numbers.tolist())
    chains = fit.chains if len(fit.draws) % fit.chains == 0 else 1
    arrays = {
        "posterior/coef": fit.draws.to_numpy().reshape(chains, -1, len(fit.design.terms)),
        "bayeslogit/description": np.frombuffer(text.encode(), np.uint8),
        "bayeslogit/map": fit.mode.coef.to_numpy(),
        "bayeslogit/map_se": fit.mode.se.to_numpy(),
        "bayeslogit/prior_root": prior.root,
        "bayeslogit/prior_centre": prior.centre,
        "bayeslogit/prior_df": prior.df,
    }
    if fit.data is not None:
        arrays["bayeslogit/rows"] = arrow.pack(pd.concat(fit.data.frames.collect(lambda f: f)))
    return arrays


def describe(archive: Archive) -> Json:
    """The file's description, as the current format would have it."""
    return _upgraded(json.loads(archive["bayeslogit/description"].tobytes()), archive.version)


def restore(archive: Archive, with_rows: bool) -> SavedFit:
    """The inverse of `contents`."""
    saved = describe(archive)
    design, outcome = dataset.restore_design(saved["design"]), Outcome.from_json(saved["outcome"])
    data = None
    if with_rows and saved["has_rows"]:
        frame = arrow.unpack(archive["bayeslogit/rows"])
        if archive.version == 1 and outcome.weights and (frame[outcome.weights] % 1).any():
            outcome = _as_powers(outcome)
        data = dataset.restore(design, outcome, frame, resolution=saved["resolution"])
    elif archive.version == 1 and saved["tally"]["cases"] % 1:
        outcome = _as_powers(outcome)
    terms = pd.Index(design.terms, name="term")
    coef = pd.Series(archive["bayeslogit/map"], terms, name="coef")
    se = pd.Series(archive["bayeslogit/map_se"], terms, name="se")
    root, centre, df = (archive[f"bayeslogit/prior_{name}"] for name in ("root", "centre", "df"))
    prior = saved["prior"] | {"description": tuple(saved["prior"]["description"])}
    return SavedFit(
        **{name: saved[name] for name in _PLAIN},
        draws=pd.DataFrame(np.concatenate(archive["posterior/coef"]), columns=terms, copy=False),
        mode=Estimate("MAP", coef, se, saved["deviance"], design, outcome),
        prior=Prior(root, centre, df, **prior),
        design=design,
        outcome=outcome,
        tally=dataset.Tally(**saved["tally"]),
        data=data,
        unidentified=saved["held_by_prior"],
    )


def _upgraded(saved: Json, version: int) -> Json:
    """Add the entries that older formats lack, unless their classes have the right defaults."""
    if version < 2:
        saved |= {"has_rows": saved["resolution"] is not None, "checksum": None, "source": None}
    return saved


def _as_powers(outcome: Outcome) -> Outcome:
    """In version 1 `weights=` took fractions too, which were what `power_weights=` are now."""
    given = {"power_weights" if k == "weights" else k: v for k, v in outcome.given.items()}
    return replace(outcome, weighting="power", given=given)
