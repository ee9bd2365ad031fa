"""The report's findings: differences in the probability, odds ratios, curves and doses."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayeslogit.analysis.estimands import overview
from bayeslogit.analysis.estimands.scenarios import typical_row
from bayeslogit.data.formula import shapes
from bayeslogit.fit import Fit
from bayeslogit.reporting import curves, doses, figures, terms
from bayeslogit.reporting.images import Image, canvas, row_height
from bayeslogit.reporting.numbers import exact
from bayeslogit.reporting.steering import Steering
from bayeslogit.reporting.tables.contrasts import contrasts_of, predictors_of

MOST_CURVES = 30
LEADING_CURVES = 6  # of a model with more variables than that
FOREST_ROWS = 25  # in one panel
MOST_FOREST_ROWS = 2 * FOREST_ROWS

type Values = dict[str, Any]  # for the templates


class Assay(NamedTuple):
    """The dose curves of so many compounds, and their `doses.halfway_by`."""

    dose: str
    by: str
    compounds: int
    halves: pd.DataFrame
    images: list[Image]


def findings(fit: Fit, steering: Steering) -> Values:
    """All that the page says of the variables. Where risks mean nothing, only the odds ratios."""
    values = _odds_ratios(fit, steering) | {"overall": None, "dose": None, "assay": None}
    values |= {name: [] for name in ("effects", "leading", "exposed", "empty", "immovable")}
    values |= {"curves": [], "grouped": [], "arms": None, "notes": {}}
    if steering.absolute:
        values |= _simplest(fit, steering)
        values |= _effects(fit, steering, interactions=not values["assay"])
    return values


def _simplest(fit: Fit, steering: Steering) -> Values:
    """What the smallest models are fitted for: a lone probability, or the doses that give half."""
    design = fit.design
    if not (design.variables or design.offset or design.groups or fit.outcome.levels):
        return {"overall": fit.predict(pd.DataFrame(typical_row(design), [0])).iloc[0].to_dict()}
    if (half := doses.halfway(fit)) is not None:
        return {"dose": half.to_dict()}
    roles = doses.roles(fit) if fit.outcome.trials else None
    if roles is None:
        return {}
    table, seen = doses.curves(fit, *roles)
    halves, count = doses.halfway_by(fit, table), len(table.index.unique(0))
    if halves.empty or not halves["tested"].any():
        return {}
    table, seen = (curves.labelled(each, steering.labels) for each in (table, seen))
    images: list[Image] = []
    alt = "The probability against {1}, and the observed rates, for each {0}."
    with canvas(images, alt.format(*table.index.names), (400, 330)) as ax:
        figures.curves_by(ax, table, True, seen)
    return {"assay": Assay(*roles, count, halves, images)}


def _odds_ratios(fit: Fit, steering: Steering) -> Values:
    variables, label = fit.design.variables, steering.labels.variable
    numbers = [label(name) for name, known in variables.items() if known.kind == "numeric"]

    def focused(table: pd.DataFrame) -> pd.DataFrame:
        """The exposure's rows first, and none of a nuisance factor."""
        own = np.array([steering.exposure in uses for uses in table["uses"]], bool)
        kept = np.array([uses.isdisjoint(steering.nuisance) for uses in table["uses"]], bool)
        table = table.assign(per_unit=table.index.isin(numbers))
        return table.assign(exposed=own)[kept].sort_values("exposed", key=np.invert, kind="stable")

    slopes = terms.slopes(fit, labels=steering.labels)
    ratios = terms.odds_ratios(fit, slopes)
    if not steering.absolute and shapes.bases(fit.design):
        ratios = pd.concat([ratios, _along_bends(fit, steering)])
    ratios = focused(ratios)
    drawn = ratios if len(ratios) <= MOST_FOREST_ROWS else _surest(ratios, steering)
    panels = -(-len(drawn) // FOREST_ROWS)
    ends = figures.forest_ends(drawn)
    images: list[Image] = []
    for rows in np.array_split(np.arange(len(drawn)), panels) if len(drawn) else []:
        part = drawn.iloc[rows]
        alt = f"Forest plot of the odds ratios from {part.index[0]} to {part.index[-1]}, as tabled."
        with canvas(images, alt, (380, 55 + len(part) * row_height(drawn.index))) as ax:
            figures.forest(ax, part, ends)
    return {
        "slopes": focused(slopes),
        "ratios": ratios,
        "forest": images,
        "forest_ends": ends,
        "drawn": drawn,
        "interactions": (pairs := terms.interactions(fit.design)),
        "interacting": list(dict.fromkeys(name for pair in pairs for name in pair)),
        "bent": list(shapes.bases(fit.design)),
        "stepped": terms.stepped(fit.design),
    }


def _surest(ratios: pd.DataFrame, steering: Steering) -> pd.DataFrame:
    """One panel of many odds ratios: the exposure's, and those furthest from 1 for their width."""
    with np.errstate(all="ignore"):
        median, lower, upper = np.log(ratios[["median", "lower", "upper"]].to_numpy()).T
        sureness = np.abs(median) / (upper - lower)
    crowded = [not uses.isdisjoint(steering.crowded) for uses in ratios["uses"]]
    order = np.lexsort([-sureness, crowded, ~ratios["exposed"].to_numpy()])
    return ratios.iloc[np.sort(order[:FOREST_ROWS])]


def _along_bends(fit: Fit, steering: Steering) -> pd.DataFrame:
    """Odds ratios between a few values of each spline or polynomial, in place of its curve."""
    labels, bent, rows = steering.labels, shapes.bases(fit.design), {}
    blocks = list(enumerate(terms.blocks(fit, labels)))
    contrasts = contrasts_of(fit.design, predictors_of(fit.design, {}, {}))
    for ((one, *crossed), values, change, given), (k, suffix) in product(contrasts, blocks):
        if one.name in bent and not crossed:
            odds = np.exp(fit.draws.iloc[:, k * len(change) : (k + 1) * len(change)] @ change)
            name = f"{labels.variable(one.name)}: {exact(values[0])} vs {exact(one.values[0])}"
            ends = odds.quantile([0.5, 0.025, 0.975])
            rows[name + suffix] = [*ends, (odds > 1).mean(), "", not given, frozenset([one.name])]
    columns = ["median", "lower", "upper", "above", "term", "alone", "uses"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)


def _effects(fit: Fit, steering: Steering, interactions: bool) -> Values:
    """Every contrast; each variable's most telling one, the clear and large first; the curves."""
    effects, immovable = overview.effects(fit), overview.immovable(fit)
    effects = effects[~effects["variable"].isin(steering.nuisance)].copy()
    effects["clear"] = (effects["lower"] > 0) | (effects["upper"] < 0)
    effects["among"] = effects.groupby("variable")["mean"].transform("size")
    effects["size"] = effects["mean"].abs()
    effects["exposed"] = effects["variable"] == steering.exposure
    pairs = effects.groupby(["variable", "reference", "value"], sort=False).ngroup()
    effects = effects.iloc[np.lexsort([pairs, ~effects["exposed"]])]
    leading = effects.sort_values(["exposed", "clear", "size"], ascending=False)
    leading = leading.drop_duplicates("variable")
    left_out = [*immovable, *steering.nuisance]
    if not fit.has_rows:
        names = [name for name in fit.design.variables if name not in left_out]
        names = sorted(names, key=lambda name: name != steering.exposure)[:MOST_CURVES]
        sample, note = None, None
    else:
        most = MOST_CURVES if len(leading) <= MOST_CURVES else LEADING_CURVES
        drawn = set(leading["variable"].head(most))
        names = [name for name in fit.design.variables if name in drawn]
        sample, note = overview.with_rows(fit, overview.MOST_ROWS)
    images, curve_note = curves.along(fit, sample, names, steering)
    crossed = interactions and fit.has_rows
    grouped, grouped_note = curves.by_group(fit, left_out, steering) if crossed else ([], None)
    return {
        "effects": list(effects.itertuples()),
        "leading": list(leading.itertuples()),
        "exposed": list(effects[effects["exposed"]].itertuples()),
        "arms": _arms(fit, steering.exposure) if steering.exposure in names else None,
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


def _arms(fit: Fit, exposure: str) -> pd.DataFrame | None:
    """For an exposure of a few levels: the events, cases and adjusted probability at each."""
    levels = fit.design.variables[exposure].levels
    if not fit.has_rows or fit.outcome.levels or not 0 < len(levels) <= 8:
        return None
    seen = overview.observed(fit, exposure)
    table = overview.curves(fit, names=[exposure])[exposure]
    counted = not seen.attrs["note"] and fit.outcome.weighting == "frequency"
    return table.join(seen.set_index("value")).assign(counted=counted)
