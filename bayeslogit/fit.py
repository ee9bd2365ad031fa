"""A fitted model: its draws, and the questions that they answer."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from bayeslogit.analysis import prediction, printout, summary
from bayeslogit.analysis.display import Layout, Shown
from bayeslogit.analysis.result import Result
from bayeslogit.core.rows import Array


class Fit(Result, Shown):
    """Posterior draws of a logistic regression, as `Model.fit` returns them."""

    def summary(self, prob: float = 0.95) -> pd.DataFrame:
        return summary.summary(self, prob)

    def odds_ratios(self, prob: float = 0.95) -> pd.DataFrame:
        return summary.odds_ratios(self, prob)

    def predict(self, new: Any = None, prob: float = 0.95, *, offset: Any = None) -> Any:
        return prediction.predict(self, new, prob, offset)

    def predict_draws(self, new: Any = None, *, offset: Any = None) -> Array:
        return prediction.predict_draws(self, new, offset)

    def to_dict(self, prob: float = 0.95) -> dict[str, Any]:
        return printout.to_dict(self, prob)

    def _layout(self) -> Layout:
        return printout.layout(self)
