"""Run Markov chains until they have converged, by the checks of Vehtari and others (2021).

The rank-normalised split R-hat and the bulk and tail ESS are ArviZ's, computed here for all
coefficients at once, because importing ArviZ takes longer than most fits.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bayeslogit.core.estimation.irls import Mode
from bayeslogit.core.rows import Array
from bayeslogit.core.threads import thread_map
from bayeslogit.errors import SamplingError
from bayeslogit.samplers.sample import Sample

RHAT, ESS = 1.01, 400
LEAST_CHECKED = 4000  # with fewer draws than this, R-hat is too noisy for its threshold
FIRST_LAGS, MOST_SUMMED = 12, 48  # for more lags than that, an FFT is quicker than sums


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

    flat = kept.reshape(-1, kept.shape[2])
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
    size = 2 * len(draws) * half
    by_twice_the_rank = ndtri((np.arange(2 * size - 1) / 2 + 5 / 8) / (size + 1 / 4))
    scores = by_twice_the_rank.astype(np.float32)

    def of_terms(some: Array) -> list[Array]:
        split = np.empty((len(some), 2, len(draws), half))
        split[:, 0], split[:, 1] = some[..., :half], some[..., -half:]
        flat, shape = split.reshape(len(some), size), (len(some), -1, half)
        series = np.empty((4, *flat.shape), np.float32)
        order = _normal_scores(flat - flat[:, :1], scores, out=series[0])
        low, high = (_quantile(flat, order, share) for share in (0.05, 0.95))
        series[1], series[2] = flat <= low, flat <= high
        middle = flat.take(order[:, size // 2 - 1 : size // 2 + 1])
        median = middle.mean(axis=1, keepdims=True)
        # Only the last bits tell these two distances apart, so measure all from the lesser.
        folded = np.abs(flat - median)
        folded -= np.abs(middle - median).min(axis=1, keepdims=True)
        _normal_scores(folded, scores, out=series[3])
        chains = series.reshape(4, *shape)
        means = chains @ np.ones(half, np.float32) / half
        chains -= means[..., None]
        within = np.vecdot(series, series).astype(float) / size
        between = means.var(axis=-1, ddof=1, dtype=float)
        ratio = (between / np.maximum(within, 1e-300))[::3].max(axis=0)
        rhat = np.where(
            np.isfinite(flat.sum(axis=1)), np.sqrt((1 + ratio) * (1 - 1 / half)), np.nan
        )
        rhat[within[0] == 0] = np.inf
        ess = _ess(chains[:3].reshape(3 * len(some), -1, half), between[:3].ravel()).reshape(3, -1)
        return [rhat, ess[0], ess[1:].min(axis=0)]

    tasks = min(1 + draws.size // 2**16, 2 + draws.size // 2**17, len(by_term))
    found = thread_map(of_terms, np.array_split(by_term, tasks))
    return dict(zip(("rhat", "ess_bulk", "ess_tail"), np.hstack(found), strict=True))


def _quantile(values: Array, order: Array, share: float) -> Array:
    below, part = divmod((values.shape[1] - 1) * share, 1)
    low, high = values.take(order[:, int(below) : int(below) + 2].T)[..., None]
    return np.asarray(low + part * (high - low))


def _normal_scores(values: Array, scores: Array, out: Array) -> Array:
    """Write the normal scores of each row's ranks, ties averaged. Gives the flat sorting order.

    `values` is overwritten: each one's last bits carry its position through a plain sort, which is
    several times quicker than `argsort`.
    """
    count, size = values.shape
    bits, mask = values.view(np.int64), (1 << (size - 1).bit_length()) - 1
    bits ^= bits >> 63 & 2**63 - 1  # as integers, negative floats were in reverse order
    bits &= ~mask
    bits |= np.arange(size)
    bits.sort()
    order = bits & mask
    bits ^= order
    order += size * np.arange(count)[:, None]
    ranked, tied = np.tile(scores[::2], count), np.zeros(count * size + 1, bool)
    np.equal(bits[:, 1:], bits[:, :-1], out=tied[:-1].reshape(count, size)[:, 1:])
    repeats = np.flatnonzero(tied)
    first, last = repeats[~tied[repeats - 1]] - 1, repeats[~tied[repeats + 1]]
    ranked[first] = averaged = scores[first + last - first // size * 2 * size]
    ranked[repeats] = averaged.repeat(last - first)
    out.ravel()[order.ravel()] = ranked
    return np.asarray(order)


def _ess(chains: Array, between: Array, lags: int = FIRST_LAGS) -> Array:
    """Geyer's initial monotone sequence estimate, for centred chains as series x chain x draw.

    `between` is the variance of their means. Most sequences end within the first few `lags`.
    """
    count, length = chains.shape[1:]
    lags = min(lags, most := (length - 1) // 2 * 2)
    covariance = _lagged_products(chains, lags) / (count * length)
    total = np.maximum(covariance[:, :1] + between[:, None], 1e-300)
    correlation = 1 - (covariance[:, :1] * length / (length - 1) - covariance) / total
    correlation[:, 0] = 1
    pairs = correlation[:, ::2] + correlation[:, 1::2]
    counted = np.logical_and.accumulate(pairs > 0, axis=1)
    unfinished, counted[:, -1] = counted[:, -1].copy(), False
    following = correlation[np.arange(len(chains)), 2 * counted.sum(axis=1)]
    time = 2 * (np.minimum.accumulate(pairs, axis=1) * counted).sum(axis=1) - 1
    draws = count * length
    ess: Array = draws / np.maximum(time + np.maximum(following, 0), 1 / np.log10(draws))
    if lags < most and unfinished.any():
        more = MOST_SUMMED if lags < MOST_SUMMED else most
        ess[unfinished] = _ess(chains[unfinished], between[unfinished], more)
    return ess


def _lagged_products(chains: Array, lags: int) -> Array:
    """Their sums over all the chains, as series x lag."""
    count, _, length = chains.shape
    if lags > MOST_SUMMED:
        spectra = np.fft.rfft(chains, padded := 1 << (2 * length - 1).bit_length())
        power = (spectra.real**2 + spectra.imag**2).sum(axis=1, dtype=float)
        return np.fft.irfft(power, padded)[:, :lags]
    apart = np.zeros((*chains.shape[:2], length + lags), chains.dtype)
    apart[..., :length] = chains
    flat = apart.reshape(count, -1)
    later = sliding_window_view(flat, flat.shape[1] - lags + 1, axis=1)
    return np.asarray(np.vecdot(later, later[:, :1]), float)
