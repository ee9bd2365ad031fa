"""The rank-normalised split R-hat and the bulk and tail ESS of Vehtari and others (2021).

They are ArviZ's, computed here for all coefficients at once, because importing ArviZ takes longer
than most fits.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from bayeslogit.core.rows import Array
from bayeslogit.core.threads import thread_map

FIRST_LAGS, MOST_SUMMED = 12, 48  # for more lags than that, an FFT is quicker than sums
MOST_RANKED = 200  # coefficients: of more, only the suspects need be ranked

# Writes each row of draws as four series: its bulk, its two tails and its distance from the median.
type Scoring = Callable[[Array, Array], None]


def diagnose(draws: Array) -> dict[str, Array]:
    """R-hat, bulk ESS and tail ESS by coefficient, of draws given as chain x draw x coefficient."""
    from scipy.special import ndtri

    size = len(draws) * (draws.shape[1] // 2 * 2)
    by_twice_the_rank = ndtri((np.arange(2 * size - 1) / 2 + 5 / 8) / (size + 1 / 4))
    return _measured(draws, partial(_ranked, by_twice_the_rank.astype(np.float32)))


def suspects(draws: Array) -> Array:
    """The positions of the coefficients among which `diagnose` will find the worst.

    Ranking takes most of its time. For draws that are roughly normal, it changes each measure far
    less than many coefficients differ. So these are the worst few without ranks, and all the rest.
    """
    if (count := draws.shape[2]) <= MOST_RANKED:
        return np.arange(count)
    rhat, *sizes = _measured(draws, _clipped).values()
    worst = np.argsort([-rhat, *sizes])[:, : 8 + count // 128]
    return np.union1d(worst, np.flatnonzero(np.isnan(rhat)))


def mean_ess(draws: Array) -> Array:
    """The ESS of each coefficient's mean, which needs no ranks."""
    halves = _halves(draws.transpose(2, 0, 1))
    means = halves.mean(axis=2)
    return _ess(halves - means[..., None], means.var(axis=1, ddof=1))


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


def _measured(draws: Array, scoring: Scoring) -> dict[str, Array]:
    by_term, half = draws.transpose(2, 0, 1), draws.shape[1] // 2

    @np.errstate(invalid="ignore", divide="ignore")
    def of_terms(some: Array) -> list[Array]:
        flat = _halves(some).reshape(len(some), -1)
        scoring(flat, series := np.empty((4, *flat.shape), np.float32))
        chains = series.reshape(4, len(some), -1, half)
        means = chains @ np.ones(half, np.float32) / half
        chains -= means[..., None]
        within = np.vecdot(series[::3], series[::3]).astype(float) / flat.shape[1]
        between = means.var(axis=-1, ddof=1, dtype=float)
        ratio = (between[::3] / np.maximum(within, 1e-300)).max(axis=0)
        rhat = np.where(within[0] == 0, np.inf, np.sqrt((1 + ratio) * (1 - 1 / half)))
        rhat[~np.isfinite(flat.sum(axis=1))] = np.nan
        ess = _ess(chains[:3].reshape(3 * len(some), -1, half), between[:3].ravel()).reshape(3, -1)
        return [rhat, ess[0], ess[1:].min(axis=0)]

    tasks = min(1 + draws.size // 2**16, 2 + draws.size // 2**17, len(by_term))
    found = thread_map(of_terms, np.array_split(by_term, tasks))
    return dict(zip(("rhat", "ess_bulk", "ess_tail"), np.hstack(found), strict=True))


def _halves(by_term: Array) -> Array:
    """Each chain as two, without its middle draw if it has one."""
    half, odd = divmod(by_term.shape[2], 2)
    even = np.delete(by_term, half, axis=2) if odd else by_term
    return np.ascontiguousarray(even, float).reshape(len(by_term), -1, half)


def _ranked(scores: Array, flat: Array, series: Array) -> None:
    size = flat.shape[1]
    order = _normal_scores(flat - flat[:, :1], scores, out=series[0])
    low, high = (_quantile(flat, order, share) for share in (0.05, 0.95))
    series[1], series[2] = flat <= low, flat <= high
    middle = flat.take(order[:, size // 2 - 1 : size // 2 + 1])
    median = middle.mean(axis=1, keepdims=True)
    # Only the last bits tell these two distances apart, so measure all from the lesser.
    folded = np.abs(flat - median)
    folded -= np.abs(middle - median).min(axis=1, keepdims=True)
    _normal_scores(folded, scores, out=series[3])


def _clipped(flat: Array, series: Array) -> None:
    """Clipping, and the root of a distance, stand in for ranks. NaN if skewed or long-tailed."""
    bulk, lower, upper, folded = series
    ordered = np.sort(np.subtract(flat, flat[:, :1], out=bulk))
    places = (np.array([0.01, 0.05, 0.5, 0.95, 0.99]) * (flat.shape[1] - 1)).astype(int)
    least, low, median, high, most = ordered[:, places].T[..., None]
    lower[:], upper[:] = bulk <= low, bulk <= high
    np.minimum(np.maximum(bulk, least, out=bulk), most, out=bulk)
    bulk -= median
    span, longer = most - least, np.maximum(most - median, median - least)
    bulk /= np.where((longer < 0.72 * span) & (span < 1.8 * (high - low)), span, np.nan)
    np.sqrt(np.abs(bulk, out=folded), out=folded)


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
    shape, (row, step) = (count, lags, flat.shape[1] - lags + 1), flat.strides
    later = np.ndarray(shape, flat.dtype, flat, strides=(row, step, step))
    return np.asarray(np.vecdot(later, later[:, :1]), float)
