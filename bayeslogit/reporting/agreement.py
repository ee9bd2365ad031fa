"""The section that sets samplers side by side, in a study and in a checked report alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from bayeslogit.analysis.checks.agreement import agreement, diagnostics
from bayeslogit.analysis.checks.sensitivity import parameters
from bayeslogit.fit import Fit
from bayeslogit.reporting import figures, scales
from bayeslogit.reporting.images import STRIP, Image, canvas

MOST_SHOWN = 12  # coefficients; of more, those on which the samplers differ most


@dataclass(frozen=True)
class Comparison:
    """`summaries` is by sampler, `gaps` by pair of samplers, and each of them by quantity."""

    images: list[Image]
    summaries: dict[str, pd.DataFrame]
    gaps: dict[str, pd.DataFrame]
    divergences: dict[str, float]
    exact: bool
    hidden: int
    has_rows: bool
    comparisons: int
    largest: float
    threshold: float
    passed: bool


def compare_samplers(
    fits: Mapping[str, Fit],
    at: pd.DataFrame | None,
    names: Mapping[str, str] | None = None,
    row_names: Sequence[str] | None = None,
) -> Comparison:
    """Compare every pair of fits, on the coefficients and on the probabilities at some rows.

    `row_names` replace the labels of those probabilities, which give away a row's label or value.
    Without `at`, no probability is shown.
    """
    results = {f"{a} − {b}": agreement(fits[a], fits[b], at) for a, b in combinations(fits, 2)}
    first = next(iter(fits.values()))
    terms = list(parameters(first).columns)
    summaries = {sampler: diagnostics(fit, at) for sampler, fit in fits.items()}
    labels = [(names or {}).get(label, label) for label in next(iter(summaries.values())).index]
    if row_names is not None:
        labels[len(terms) :] = row_names
    z = {pair: r.table["z"].to_numpy().reshape(len(labels), -1) for pair, r in results.items()}
    worst = np.abs(np.hstack(list(z.values()))).max(axis=1)
    chosen = np.sort(np.argsort(-worst[: len(terms)], kind="stable")[:MOST_SHOWN])
    shown = [*chosen, *range(len(terms), 0 if at is None else len(labels))]

    draws = {
        sampler: np.hstack([parameters(f)[terms], *([] if at is None else [f.predict_draws(at)])])
        for sampler, f in fits.items()
    }
    images: list[Image] = []
    for column in shown:
        ends = np.quantile(np.concatenate([d[:, column] for d in draws.values()]), [0.001, 0.999])
        alt = f"Histograms of {labels[column]} from {', '.join(fits)}, one over another."
        with canvas(images, alt, STRIP) as ax:
            for series, values in enumerate(draws.values()):
                figures.histogram(ax, values[:, column], _visible(*ends), series)
            scales.density_axes(ax, labels[column])
    return Comparison(
        images=images,
        summaries={
            name: table.iloc[shown].set_axis([labels[i] for i in shown])
            for name, table in summaries.items()
        },
        gaps={pair: pd.DataFrame(table, labels).iloc[shown] for pair, table in z.items()},
        divergences={
            name: fit.diagnostics["divergences"]
            for name, fit in fits.items()
            if "divergences" in fit.diagnostics
        },
        exact=any(fit.exact for fit in fits.values()),
        hidden=len(terms) - len(chosen),
        has_rows=at is not None,
        comparisons=z[next(iter(z))].size,
        largest=float(worst.max()),
        threshold=next(iter(results.values())).threshold,
        passed=all(result.passed for result in results.values()),
    )


def _visible(low: float, high: float) -> tuple[float, float]:
    """A range wide enough to cut into bins, also where a probability has rounded to one."""
    return min(low, high - max(1e-9 * abs(high), 1e-100)), high
