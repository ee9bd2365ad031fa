"""Run Markov chains until they have converged, by the checks of Vehtari and others (2021).

The rank-normalised split R-hat and the bulk and tail ESS are ArviZ's, computed here for all
coefficients at once, because importing ArviZ takes longer than most fits.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bayeslogit.core.estimation.irls import Mode
from bayeslogit.core.rows import Array
from bayeslogit.core.threads import thread_map
from bayeslogit.errors import SamplingError
from bayeslogit.samplers.sample import Sample

RHAT, ESS = 1.01, 400
LEAST_CHECKED = 4000  # with fewer draws than this, R-hat is too noisy for its threshold


class Kept(NamedTuple):
    """Draws as chain x draw x parameter, and any levels' effects as effect x chain x draw."""

    main: Array
    effects: Array = np.empty(0)


def converged_sample(
    sampler: str,
    run: Callable[[Array], Kept],
    chains: int,
    draws: int,
    most_thinning: int,
    remedy: str,
) -> Sample:
    """Run for ever longer, and thin back to `draws`, until the draws pass every check.

    ``run(steps)`` gives each chain's draws at those steps.
    """
    length, thinning = -(-max(draws, LEAST_CHECKED) // chains), 1.0
    while True:
        kept, effects = run((np.arange(length) * thinning).astype(int))
        found = diagnose(kept)
        worst = {name: float(v.max() if name == "rhat" else v.min()) for name, v in found.items()}
        if len(effects):
            worst["rhat"] = max(worst["rhat"], rhat_of_many(effects))
        if worst["rhat"] < RHAT and min(worst["ess_bulk"], worst["ess_tail"]) >= ESS:
            break
        if thinning >= most_thinning:
            raise SamplingError(
                f"The {sampler} chains did not converge in {length * thinning:,.0f} steps each "
                f"(R-hat {worst['rhat']:.3f}, must be below {RHAT}; ESS "
                f"{min(worst['ess_bulk'], worst['ess_tail']):.0f}, must reach {ESS}). {remedy}"
            )
        shortfall = (worst["rhat"] - 1) / (0.8 * (RHAT - 1))
        thinning = min(thinning * (max(shortfall, 1.3) if shortfall < 2.5 else 2.5), most_thinning)

    flat = np.ascontiguousarray(kept.reshape(-1, kept.shape[2]))
    effects = effects.reshape(len(effects), len(flat))
    if len(flat) > draws:
        picks = np.arange(draws) * len(flat) // draws
        flat, effects, chains = flat[picks], effects.take(picks, axis=1), 4
    diagnostics = worst | {"thinning": thinning}
    return Sample(sampler, flat, chains, diagnostics=diagnostics, effects=effects)


def several_matter(modes: Sequence[Mode]) -> bool:
    """Whether chains could pass every check in one mode, and miss a thousandth of the mass."""
    mode, *rivals = sorted(modes, key=lambda mode: -mode.log_mass)
    return any(mode.distance(rival) > 3 and rival.log_mass > mode.log_mass - 7 for rival in rivals)


def rhat_of_many(draws: Array) -> float:
    """The worst split R-hat of parameter x chain x draw, allowing for the parameters' number.

    Each ratio of the variances between and within chains is chi-squared about its true value, so
    the largest is divided by what chance alone makes the largest of so many.
    """
    from scipy.special import chdtri

    count, chains, half = *draws.shape[:2], draws.shape[2] // 2

    def largest_ratio(some: Array) -> float:
        halves = some[..., : 2 * half].reshape(len(some), 2 * chains, half).astype(float)
        means = halves.mean(axis=2)
        halves -= means[..., None]
        within = np.einsum("ijk,ijk->i", halves, halves) / (2 * chains * (half - 1))
        return float((means.var(axis=1, ddof=1) / np.maximum(within, 1e-300)).max())

    ratios = thread_map(largest_ratio, np.array_split(draws, min(1 + draws.size // 2**17, count)))
    chance = chdtri(2 * chains - 1, 0.5 / count) / (2 * chains - 1)
    return float(np.sqrt(np.max(ratios) / chance + (half - 1) / half))


def diagnose(draws: Array) -> dict[str, Array]:
    """R-hat, bulk ESS and tail ESS by coefficient, of draws given as chain x draw x coefficient."""
    from scipy.special import ndtri

    by_term, half = draws.transpose(2, 0, 1), draws.shape[1] // 2
    split = np.concatenate([by_term[..., :half], by_term[..., -half:]], axis=1)
    size = split[0].size
    scores = ndtri((np.arange(2 * size - 1) / 2 + 5 / 8) / (size + 1 / 4))  # by twice the rank

    def of_terms(some: Array) -> list[Array]:
        some = np.ascontiguousarray(some)
        normal, ordered = _normal_scores(some, scores)
        low, median, high = (_quantile(ordered, q) for q in (0.05, 0.5, 0.95))
        folded = _normal_scores(np.abs(some - median), scores)[0]
        bulk, *tails = _ess(np.array([normal, some <= low, some <= high], np.float32))
        return [np.maximum(_rhat(normal), _rhat(folded)), bulk, np.minimum(*tails)]

    found = thread_map(of_terms, np.array_split(split, min(1 + split.size // 2**15, len(split))))
    return dict(zip(("rhat", "ess_bulk", "ess_tail"), np.hstack(found), strict=True))


def _quantile(ordered: Array, share: float) -> Array:
    below, part = divmod((ordered.shape[1] - 1) * share, 1)
    low, high = ordered[:, int(below), None, None], ordered[:, int(below) + 1, None, None]
    return np.asarray(low + part * (high - low))


def _normal_scores(values: Array, scores: Array) -> tuple[Array, Array]:
    """Each coefficient's draws as normal scores of their ranks, ties averaged; and sorted."""
    flat = values.reshape(len(values), -1)
    order = (np.argsort(flat) + flat.shape[1] * np.arange(len(flat))[:, None]).ravel()
    ordered = flat.ravel()[order]
    is_first = np.append(True, ordered[1:] != ordered[:-1])
    is_first[:: flat.shape[1]] = True
    firsts = np.flatnonzero(is_first)
    ties = np.diff(firsts, append=len(ordered))
    normal = np.empty(flat.size)
    normal[order] = np.repeat(scores[2 * (firsts % flat.shape[1]) + ties - 1], ties)
    return normal.reshape(values.shape), ordered.reshape(flat.shape)


def _rhat(chains: Array) -> Array:
    length = chains.shape[-1]
    within = np.maximum(chains.var(axis=-1, ddof=1).mean(axis=-1), 1e-300)
    between = chains.mean(axis=-1).var(axis=-1, ddof=1)
    return np.asarray(np.sqrt(between / within + (length - 1) / length))


def _ess(chains: Array) -> Array:
    """Geyer's initial monotone sequence estimate, over the last two axes."""
    from scipy.fft import irfft, next_fast_len, rfft

    count, length = chains.shape[-2:]
    means, padded = chains.mean(axis=-1, keepdims=True), next_fast_len(2 * length, real=True)
    spectra = rfft(chains - means, padded)
    power = (spectra.real**2 + spectra.imag**2).mean(axis=-2, dtype=float)
    covariance = irfft(power, padded)[..., :length] / length
    total = np.maximum(covariance[..., :1] + means.var(axis=-2, ddof=1), 1e-300)
    correlation = 1 - (covariance[..., :1] * length / (length - 1) - covariance) / total
    correlation[..., 0] = 1
    lags = correlation[..., : (length - 1) // 2 * 2]
    pairs = lags[..., ::2] + lags[..., 1::2]
    counted = np.logical_and.accumulate(pairs > 0, axis=-1)
    counted[..., -1] = False
    following = np.take_along_axis(lags, 2 * counted.sum(axis=-1, keepdims=True), -1)[..., 0]
    time = 2 * (np.minimum.accumulate(pairs, axis=-1) * counted).sum(axis=-1) - 1
    draws = count * length
    return np.asarray(draws / np.maximum(time + np.maximum(following, 0), 1 / np.log10(draws)))
