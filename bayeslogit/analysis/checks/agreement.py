"""Whether two fits describe the same posterior, up to Monte Carlo error.

Each statistic is the mean of a score with a value a draw: the draw itself, its squared deviation,
or whether it lies below a quantile of both fits pooled. ArviZ gives the Monte Carlo standard error
of that mean. Two refinements hold the false-alarm rate where a probability is saturated, and its
mean rests on a few rare draws: the score's variance is pooled over both fits, since one may have
missed those draws, and the difference is referred to a Poisson tail on its skewed side.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from bayeslogit.analysis.arguments import FEWEST_DRAWS, check_fit, check_probability
from bayeslogit.analysis.checks.sensitivity import parameters
from bayeslogit.analysis.display import Layout, Shown, to_precision
from bayeslogit.analysis.estimands.prediction import rows_to_predict
from bayeslogit.analysis.estimands.summary import summary_table
from bayeslogit.analysis.evaluate import predictors
from bayeslogit.analysis.export import in_chains
from bayeslogit.analysis.result import Result
from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array
from bayeslogit.errors import DataError, listed

QUANTILES = {"5%": 0.05, "95%": 0.95}
STATISTICS = ["mean", "sd", *QUANTILES]
DEFAULT_ROWS = 5
MOST_ROWS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Agreement(Shown):
    """The result of `agreement`.

    Attributes
    ----------
    table
        By quantity and statistic: its value in each fit, the `difference`, that difference in Monte
        Carlo standard errors (`z`), and whether it `passed`.
    threshold
        The largest absolute z that passes, given the number of comparisons.
    false_alarm
        The most often that two fits of one posterior fail.
    """

    table: pd.DataFrame
    threshold: float
    false_alarm: float

    @property
    def passed(self) -> bool:
        """Whether every comparison passed."""
        return bool(self.table["passed"].all())

    def __bool__(self) -> bool:
        return self.passed

    def _layout(self) -> Layout:
        z = self.table["z"]
        sds = self.table["fit"].to_numpy()[1 :: len(STATISTICS)].repeat(len(STATISTICS))
        pairs = map(to_precision, self.table[["fit", "other"]].to_numpy(), sds)
        table = pd.DataFrame(list(pairs), self.table.index, ["fit", "other"])
        table["z"] = z.map("{:z.1f}".format)
        table[""] = np.where(self.table["passed"], "", "differs")
        limit = f"{self.threshold:.2f}, for {len(z)} comparisons"
        facts = [
            ("Largest gap", f"{z.abs().max():.2f} Monte Carlo standard errors"),
            ("Limit", f"{limit} and a false-alarm rate of {self.false_alarm:g}"),
        ]
        return Layout("The fits agree" if self.passed else "The fits disagree", facts, table)


@progress("Comparing the draws")
def agreement(
    fit: Result,
    other: Result,
    at: object = None,
    *,
    offset: object = None,
    false_alarm: float = 0.001,
) -> Agreement:
    """Test whether two fits of one model agree, in Monte Carlo standard errors.

    The mean, sd and 5% and 95% quantiles are compared, of every coefficient, of any group terms'
    sds and correlations, and of the probability at each row of `at`, or of each of its levels.

    Parameters
    ----------
    fit, other
        Fits with the same terms, from any samplers and different seeds.
    at
        Up to 1,000 rows at which to compare probabilities. By default, five of the fitted rows.
    offset
        For a model with an offset: that of the rows of `at`, unless they have its column.
    false_alarm
        How often two right fits may fail, all comparisons together.

    Returns
    -------
    Agreement
        With `passed`, `table` and `threshold`.
    """
    check_probability(false_alarm, "false_alarm")
    _check_comparable(fit, other)
    frame = _rows(fit, at, offset)
    terms = list(parameters(fit).columns)
    (values, untied), (other_values, other_untied) = (
        _quantities(each, terms, frame) for each in (fit, other)
    )
    pairs = zip(values, other_values, untied, other_untied, strict=True)
    rows = [row for four in pairs for row in _compare([fit, other], four[:2], four[2:])]
    labels = [(quantity, name) for quantity in _labels(fit, frame) for name in STATISTICS]
    index = pd.MultiIndex.from_tuples(labels, names=["quantity", "statistic"])
    table = pd.DataFrame(rows, index, ["fit", "other", "z"])
    table.insert(2, "difference", table["fit"] - table["other"])
    threshold = -NormalDist().inv_cdf(false_alarm / (2 * len(table)))
    return Agreement(table.assign(passed=table["z"].abs() <= threshold), threshold, false_alarm)


def diagnostics(fit: Result, at: object = None, prob: float = 0.95) -> pd.DataFrame:
    """For the quantities that `agreement` compares: a summary, with ArviZ's MCSE, ESS and R-hat."""
    from arviz_stats.base import array_stats  # slow to import, and most reports compare nothing

    frame = _rows(fit, at)
    values, linear = _quantities(fit, list(parameters(fit).columns), frame)
    table = summary_table(values, prob, pd.Index(_labels(fit, frame), name="quantity"))
    scores, untied = (_by_copy(fit, v) for v in (_standardised(values), linear))
    errors = array_stats.mcse(scores, method="mean")
    return table.assign(
        mcse=table["sd"] * np.linalg.norm(errors, axis=1) / len(fit.copies),
        ess_bulk=array_stats.ess(untied, method="bulk").sum(axis=1),
        ess_tail=array_stats.ess(untied, method="tail", prob=(0.05, 0.95)).sum(axis=1),
        rhat=array_stats.rhat(untied).max(axis=1),
    )


def _by_copy(fit: Result, values: Array) -> Array:
    """Quantities by imputed copies by chains by draws. Only one copy's chains should agree."""
    shares = zip(fit.copies, np.array_split(values.T, len(fit.copies)), strict=True)
    return np.stack([in_chains(copy, own) for copy, own in shares]).transpose(3, 0, 1, 2)


def _compare(
    fits: list[Result], values: tuple[Array, Array], linear: tuple[Array, Array]
) -> list[list[float]]:
    """Both fits' value and the z of each statistic. Quantiles go by eta, free of ties."""
    squares = [(v - v.mean()) ** 2 * len(v) / (len(v) - 1) for v in values]
    rows = [
        [*(v.mean() for v in values), _z(fits, list(values))],
        [*(v.std(ddof=1) for v in values), _z(fits, squares)],
    ]
    for share in QUANTILES.values():
        cut = np.quantile(np.concatenate(linear), share)
        above = [(draws > cut) * 1.0 for draws in linear]
        rows.append([*(np.quantile(v, share) for v in values), _z(fits, above)])
    return rows


def _z(fits: list[Result], scores: list[Array]) -> float:
    """The difference between two fits' mean scores, as a standard normal deviate."""
    pooled = _standardised(np.concatenate(scores))
    parts = np.split(pooled, [len(scores[0])])
    one, other = map(_unit_variance, fits, parts)
    z = float((parts[0].mean() - parts[1].mean()) / np.sqrt(one + other))
    skew = z * np.mean(pooled**3) * (one**2 - other**2) / (one + other) ** 1.5
    if skew < 1e-4:
        return z
    return float(z * np.sqrt(2 * ((1 + skew) * np.log1p(skew) - skew)) / skew)


def _unit_variance(fit: Result, scores: Array) -> float:
    """The squared MCSE of the mean of scores like these, if their variance were one."""
    from arviz_stats.base import array_stats

    chains = _standardised(scores).reshape(1 if fit.independent else fit.chains, -1)
    variance = float(array_stats.mcse(chains, method="mean")) ** 2
    return max(variance, 1 / len(scores))


def _standardised(values: Array) -> Array:
    """Rescale each row: ArviZ takes very small numbers for a constant."""
    centred: Array = values - values[..., :1]
    centred -= centred.mean(axis=-1, keepdims=True)
    for size in (np.max, np.std):  # in two steps, as tiny values would underflow when squared
        scale = size(centred, axis=-1, keepdims=True)
        centred /= np.where(scale > 0, scale, 1)
    return centred


def _quantities(fit: Result, terms: list[str], frame: pd.DataFrame | None) -> tuple[Array, Array]:
    """A row of draws for each parameter, and then for each probability of the rows of `frame`.

    The second array has the same order within each row, without the ties of saturated ones.
    """
    coef: Array = parameters(fit)[terms].to_numpy().T.copy()
    if frame is None:
        return coef, coef
    evaluator, block = fit.scorer.encode(frame)
    if np.isnan(predictors(block)).any():
        raise DataError("at= has incomplete rows. Give a value for every variable.")
    eta = evaluator.eta(block)
    chances = evaluator.family.mean(eta.copy()).reshape(-1, coef.shape[1])
    return np.vstack([coef, chances]), np.vstack([coef, chances if fit.outcome.levels else eta])


def _rows(fit: Result, at: object, offset: object = None) -> pd.DataFrame | None:
    if fit.outcome.strata is not None:
        if at is not None:
            raise DataError("Matched sets give no absolute risks to compare. Leave out at=.")
        return None
    if at is None:
        if offset is not None:
            raise DataError("offset= goes with at=. The fitted rows keep their own offset.")
        if (data := fit.copies[0].data) is None:
            return None
        frames = data.sample(DEFAULT_ROWS).frames.collect(lambda frame: frame)
        return pd.concat(frames).iloc[:DEFAULT_ROWS]
    frame = rows_to_predict(fit, at, offset)
    if len(frame) > MOST_ROWS:
        raise DataError(f"at= has {len(frame):,} rows. Choose at most {MOST_ROWS:,} of them.")
    return frame


def _labels(fit: Result, frame: pd.DataFrame | None) -> list[str]:
    terms, names = list(parameters(fit).columns), list(fit.design.variables)
    if frame is None:
        return terms
    if len(names) != 1 or frame[names[0]].duplicated().any() or fit.design.groups:
        rows = [f"row {label}" for label in frame.index]
    else:
        values = (f"{v:.6g}" if isinstance(v, float) else v for v in frame[names[0]])
        rows = [f"{names[0]} = {value}" for value in values]
    levels = [f"{level} | " for level in fit.outcome.levels] or [""]
    return terms + [f"P({level}{row})" for level in levels for row in rows]


def _check_comparable(fit: Result, other: Result) -> None:
    for each in (fit, other):
        check_fit(each, "agreement")
    if unshared := sorted(set(parameters(fit)) ^ set(parameters(other))):
        raise DataError(
            f"agreement needs two fits of one model, but only one has {listed(unshared)}. "
            "Use bl.compare for different models."
        )
    if fit.outcome.link != other.outcome.link:
        raise DataError(
            f"agreement needs two fits of one model, but their links are {fit.outcome.link} and "
            f"{other.outcome.link}. Use bl.compare for different models."
        )
    if (fewest := min(len(fit.draws), len(other.draws))) < FEWEST_DRAWS:
        raise DataError(
            f"agreement needs {FEWEST_DRAWS} draws or more, and one fit has {fewest}. "
            "Fit with draws=4000."
        )
