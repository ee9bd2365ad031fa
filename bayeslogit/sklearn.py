"""Bayesian logistic regression as a scikit-learn classifier."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from scipy.special import logsumexp

from bayeslogit.analysis.distinct import distinct
from bayeslogit.core.priors.stated import PriorArgument
from bayeslogit.core.progress import progress
from bayeslogit.core.rows import Array, Block
from bayeslogit.data.limits import MAX_COEFFICIENTS, too_many_coefficients
from bayeslogit.data.training import from_arrays
from bayeslogit.errors import DataError, listed
from bayeslogit.fit import Fit
from bayeslogit.model import Model

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils import Tags, check_array, compute_class_weight
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("This needs scikit-learn: pip install scikit-learn") from error

_NEARLY_SURE = 1e-6  # below this, one minus a probability has lost too many digits


class BayesianLogisticRegression(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier whose probabilities average over the posterior.

    Parameters
    ----------
    prior
        As for `Model`. A dict names the features as `feature_names_in_` does, or else x0, x1, and
        so on, and the intercept "Intercept". With several classes the names are those of
        ``fit_.terms``. The default adapts to each feature's units.
    fit_intercept
        Whether to add an intercept.
    class_weight
        A weight for each label, or "balanced" to give all classes the same total. It multiplies
        `sample_weight`. The probabilities are then those of the reweighted rows.
    sampler, draws
        As for `Model.fit`.
    link
        "logit", "probit" or "cloglog". A multinomial model has only the first.
    family
        The model for three or more classes: "multinomial", or "ordinal" for classes that are
        numbers in order.
    random_state
        An integer gives the same draws every time.

    Attributes
    ----------
    classes_
        The labels, sorted. Of two, the second is the event.
    coef_, intercept_
        Posterior means, of shape (1, features) and (1,) for two classes. A multinomial model has
        a row for each class, and they add up to zero. An ordinal one has one row of `coef_`, and
        its `intercept_` is minus the cutpoints.
    fit_
        The `Fit`, for summaries and checks, with the rows in the order given. A pickle or a copy
        of the estimator holds no rows: its `fit_` is like a saved fit, which prints and predicts.
    """

    def __init__(
        self,
        prior: PriorArgument = None,
        *,
        fit_intercept: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        sampler: str = "auto",
        draws: int = 4000,
        link: str = "logit",
        family: str = "multinomial",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.prior = prior
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.sampler = sampler
        self.draws = draws
        self.link = link
        self.family = family
        self.random_state = random_state

    @progress("Fitting")
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Draw from the posterior.

        `sample_weight` raises each row's likelihood to a power, as `power_weights` in `Model`: 2
        means the row twice. For a survey's weights, use `Model` with `sampling_weights`.
        """
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=[np.float64, np.float32])
        check_classification_targets(y)
        self.classes_, events = np.unique(y, return_inverse=True)
        self._check_classes()
        if X.shape[1] > MAX_COEFFICIENTS:  # before a sparse matrix is made dense
            raise too_many_coefficients(f"X has {X.shape[1]:,} columns", "Use fewer columns")
        rows = np.column_stack([self._matrix(X), events.astype(X.dtype)])
        self.fit_ = self._fit(rows, self._weights(sample_weight, events))
        self.coef_, self.intercept_ = self._means()
        return self

    def predict_proba(self, X: Any) -> Array:
        """The posterior mean probability of each class, as rows by classes."""
        return self._probabilities(self._checked(X))

    @progress("Predicting")
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`, which stays finite where that rounds to 0."""
        x = self._checked(X)
        probabilities = self._probabilities(x)
        logs: Array = np.log(probabilities.clip(_NEARLY_SURE))
        sure = np.flatnonzero(probabilities.min(axis=1) < _NEARLY_SURE)
        evaluator = self.fit_.evaluator

        def log_mean(tile: Block, eta: Array) -> Array:
            total = logsumexp(evaluator.family.log_probability(tile, eta), axis=1, keepdims=True)
            return np.asarray(np.minimum(total - np.log(eta.shape[-1]), 0))

        for outcome in range(len(self.classes_)) if len(sure) else ():
            block = Block(x[sure], np.full(len(sure), float(outcome)))
            logs[sure, outcome] = evaluator.by_row(block, log_mean)[:, 0]
        return logs

    def decision_function(self, X: Any) -> Array:
        """The log odds of `predict_proba`, whatever the link; for several classes, its logs."""
        logs = self.predict_log_proba(X)
        return logs if self._has_levels else logs[:, 1] - logs[:, 0]

    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        labels: Array = self.classes_[likeliest]
        return labels

    def predict_interval(self, X: Any, prob: float = 0.95) -> Array:
        """The lower and upper end of each row's interval for the probability of `classes_[1]`.

        With several classes it is rows by classes by ends.
        """
        x = self._checked(X)
        table = self.fit_.predict(x, prob)
        statistics = table.columns.get_level_values(-1)
        ends = np.stack([table.loc[:, statistics == end] for end in ("lower", "upper")], axis=-1)
        return ends if self._has_levels else ends[:, 0]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """A pickle is what gets sent out, so it holds no training row."""
        from bayeslogit.io.saved.rows import without_rows

        state = dict(super().__getstate__())
        return state | {"fit_": without_rows(self.fit_)} if "fit_" in state else state

    def _fit(self, rows: Array, weights: Array | None) -> Fit:
        """Sample from the distinct rows, in an order of their own, and attach the given ones.

        The posterior is the same. But scikit-learn expects the very same draws if the rows are
        shuffled or repeated instead of weighted, and `compare` pairs the rows by position.
        """
        options: dict[str, Any] = {"names": self._terms(), "link": self.link}
        if self._has_levels:
            options |= {"family": self.family, "levels": self.classes_}
        given = from_arrays(*self._split(rows), power_weights=weights, **options)
        if weights is None:
            rows, totals = _merged(rows, np.ones(len(rows)))
            counts: dict[str, Any] = {} if (totals == 1).all() else {"weights": totals}
        else:
            rows, totals = _merged(rows[weights > 0], weights[weights > 0])
            counts = {"power_weights": totals}
        x, y = self._split(rows)
        model = Model.from_arrays(x, y, prior=self.prior, **options, **counts)
        fit = model.fit(sampler=self.sampler, draws=self.draws, seed=self._seed())
        design, outcome = given.design, given.outcome
        mode = replace(fit.mode, design=design, outcome=outcome)
        return replace(
            fit, mode=mode, design=design, outcome=outcome, tally=given.tally, data=given
        )

    @property
    def _has_levels(self) -> bool:
        return len(self.classes_) > 2

    @property
    def _has_cutpoints(self) -> bool:
        return self._has_levels and self.family == "ordinal"

    @property
    def _adds_ones(self) -> bool:
        return self.fit_intercept and not self._has_cutpoints

    def _check_classes(self) -> None:
        if self.family not in ("multinomial", "ordinal"):
            raise DataError(f'family is "multinomial" or "ordinal", not {self.family!r}.')
        if len(self.classes_) < 2:
            raise DataError(f"y has only one class, {listed(self.classes_)}. It needs two or more.")
        if self._has_cutpoints and isinstance(self.classes_[0], str):
            raise DataError(
                f"The classes are text ({listed(self.classes_)}), so their order is not known. "
                "Number them from the lowest up."
            )
        if self._has_cutpoints and not self.fit_intercept:
            raise DataError("An ordinal model always has its cutpoints. Leave out fit_intercept.")

    def _split(self, rows: Array) -> tuple[Array, Any]:
        """The matrix and the outcome. Several classes get their labels, which name the terms."""
        x, y = rows[:, :-1], rows[:, -1]
        return x, pd.Series(self.classes_[y.astype(int)]) if self._has_levels else y

    def _means(self) -> tuple[Array, Array]:
        """`coef_` and `intercept_`."""
        means, features = self.fit_.draws.to_numpy().mean(axis=0), self.n_features_in_
        if self._has_cutpoints:
            return means[None, :features], -means[features:]
        means = means.reshape(len(self.classes_) - 1, -1)
        if self._has_levels:
            means = np.vstack([np.zeros(means.shape[1]), means])
            means -= means.mean(axis=0)
        return means[:, -features:], means[:, 0] if self.fit_intercept else np.zeros(len(means))

    def _weights(self, sample_weight: Any, events: Array) -> Array | None:
        """The product of the rows' and the classes' weights, or None if that is 1 throughout."""
        weights = 1.0 if sample_weight is None else sample_weight
        weights = np.full(len(events), weights) if np.isscalar(weights) else weights
        weights = check_array(weights, ensure_2d=False, dtype=float, input_name="sample_weight")
        if weights.shape != events.shape:
            raise DataError(
                f"sample_weight needs one number for each of the {len(events):,} rows, "
                f"but has shape {weights.shape}."
            )
        weights = weights * self._class_weights(np.bincount(events, weights))[events]
        if (weights < 0).any() or not weights.any():
            raise DataError("sample_weight and class_weight cannot be negative, or all zero.")
        return None if (weights == 1).all() else np.asarray(weights)

    def _class_weights(self, totals: Array) -> Array:
        """A weight for each class. Older releases of scikit-learn would balance unweighted rows."""
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            return np.asarray(totals.mean() / np.where(totals > 0, totals, 1))
        return np.asarray(
            compute_class_weight(self.class_weight, classes=self.classes_, y=self.classes_)
        )

    def _probabilities(self, x: Array) -> Array:
        with progress("Predicting", len(x), " rows") as bar:
            mean = self.fit_.evaluator.mean_chance(Block(x, np.zeros(len(x))), bar)
        return mean.T if self._has_levels else np.column_stack([1 - mean, mean])

    def _checked(self, X: Any) -> Array:
        check_is_fitted(self, "fit_")
        return self._matrix(
            validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        )

    def _matrix(self, X: Any) -> Array:
        x: Array = X.toarray() if issparse(X) else X
        return np.column_stack([np.ones(len(x), x.dtype), x]) if self._adds_ones else x

    def _terms(self) -> list[str]:
        numbered = [f"x{i}" for i in range(self.n_features_in_)]
        names = list(getattr(self, "feature_names_in_", numbered))
        intercept = "(Intercept)" if "Intercept" in names else "Intercept"
        return [intercept, *names] if self._adds_ones else names

    def _seed(self) -> int | None:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31 - 1))
        return self.random_state


def _merged(rows: Array, weights: Array) -> tuple[Array, Array]:
    """The distinct rows, each with the total weight of its copies."""
    first, place = distinct(rows)
    return rows.take(first, axis=0), np.bincount(place, weights)
