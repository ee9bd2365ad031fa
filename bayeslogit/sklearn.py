"""Bayesian logistic regression as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np

from bayeslogit.analysis.tiles import merged
from bayeslogit.analysis.totals import Totals
from bayeslogit.core.rows import Array
from bayeslogit.errors import DataError, listed
from bayeslogit.model import Model

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("This needs scikit-learn: pip install scikit-learn") from error


class BayesianLogisticRegression(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A binary classifier whose probabilities average over the posterior.

    Parameters
    ----------
    prior
        As for `Model`. A dict names the features as `feature_names_in_` does, or else x0, x1, and
        so on, and the intercept "Intercept". The default adapts to each feature's units.
    fit_intercept
        Whether to add an intercept.
    sampler, draws
        As for `Model.fit`.
    random_state
        An integer gives the same draws every time.

    Attributes
    ----------
    classes_
        The two labels. The second is the event.
    coef_, intercept_
        Posterior means, of shape (1, features) and (1,).
    fit_
        The `Fit`, for summaries and checks. It holds the distinct rows, with weights, in an order
        of their own: so neither the rows' order nor repeating them instead of weighting matters.
    """

    def __init__(
        self,
        prior: Any = None,
        *,
        fit_intercept: bool = True,
        sampler: str = "auto",
        draws: int = 4000,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.prior = prior
        self.fit_intercept = fit_intercept
        self.sampler = sampler
        self.draws = draws
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Draw from the posterior. `sample_weight` holds frequencies: 2 means the row twice."""
        X, y = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(y)
        self.classes_, events = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise DataError(
                "Only binary classification is supported. "
                f"y has {len(self.classes_)} class(es): {listed(self.classes_)}."
            )
        weights = _check_sample_weight(sample_weight, X, dtype=float, ensure_non_negative=True)
        rows = np.column_stack([self._matrix(X), events.astype(X.dtype)])
        rows, weights = merged(rows if weights.all() else rows[weights > 0], weights[weights > 0])
        model = Model.from_arrays(
            rows[:, :-1],
            rows[:, -1],
            prior=self.prior,
            weights=None if (weights == 1).all() else weights,
            names=self._terms(),
        )
        self.fit_ = model.fit(sampler=self.sampler, draws=self.draws, seed=self._seed())
        means = self.fit_.draws.to_numpy().mean(axis=0)
        self.coef_ = means[None, -X.shape[1] :]
        self.intercept_ = means[:1] if self.fit_intercept else np.zeros(1)
        return self

    def predict_proba(self, X: Any) -> Array:
        """The posterior mean probability of each class, as rows by classes."""
        x = self._checked(X)
        event = Totals.of(self.fit_).row_means(x)
        return np.column_stack([1 - event, event])

    def predict(self, X: Any) -> Array:
        """The more probable class of each row."""
        is_event = self.predict_proba(X)[:, 1] > 0.5
        labels: Array = self.classes_[is_event.astype(int)]
        return labels

    def predict_interval(self, X: Any, prob: float = 0.95) -> Array:
        """The lower and upper end of each row's interval for the probability of `classes_[1]`."""
        x = self._checked(X)
        interval: Array = self.fit_.predict(x, prob)[["lower", "upper"]].to_numpy(copy=True)
        return interval

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _checked(self, X: Any) -> Array:
        check_is_fitted(self, "fit_")
        return self._matrix(validate_data(self, X, dtype=np.float64, reset=False))

    def _matrix(self, X: Array) -> Array:
        return np.column_stack([np.ones(len(X), X.dtype), X]) if self.fit_intercept else X

    def _terms(self) -> list[str]:
        numbered = [f"x{i}" for i in range(self.n_features_in_)]
        names = list(getattr(self, "feature_names_in_", numbered))
        intercept = "(Intercept)" if "Intercept" in names else "Intercept"
        return [intercept, *names] if self.fit_intercept else names

    def _seed(self) -> int | None:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31 - 1))
        return self.random_state
