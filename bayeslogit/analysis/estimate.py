"""A point estimate with its standard errors."""

from dataclasses import dataclass

import pandas as pd

from bayeslogit.analysis.chances import chances, members_of
from bayeslogit.analysis.evaluate import Evaluator
from bayeslogit.analysis.new_rows import Scorer
from bayeslogit.core.draws import Draws
from bayeslogit.core.rows import Array
from bayeslogit.data.design import Design
from bayeslogit.data.outcome import Outcome


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """The MAP, the MLE or Firth's estimate.

    Attributes
    ----------
    kind
        MAP, MLE or Firth.
    coef, se
        By term. Standard errors come from the curvature at the estimate or, with sampling weights
        or clusters, from the sandwich.
    deviance
        The residual deviance, as R's `glm` gives it.
    df
        For a design-based estimate, the degrees of freedom of the t that goes with `se`.
    level_effects
        For each group term, its modal effects as columns by levels by one.
    """

    kind: str
    coef: pd.Series
    se: pd.Series
    deviance: float
    design: Design
    outcome: Outcome
    df: float | None = None
    level_effects: tuple[Array, ...] = ()

    @property
    def evaluator(self) -> Evaluator:
        """The estimate as a single draw."""
        return Evaluator(
            self.outcome.family, Draws(self.coef.to_numpy()[:, None], self.level_effects)
        )

    @property
    def scorer(self) -> Scorer:
        """The evaluator for rows that may be in other groups than the fitted ones."""
        return Scorer(self.design, self.evaluator)

    def predict(
        self, new: object, offset: object = None, strata: object = None, *, groups: str = "own"
    ) -> pd.Series | pd.DataFrame:
        """The probability of the event for each row of `new`; NaN where a row is incomplete.

        An outcome with several levels gets a column for each. The arguments are those of
        `Fit.predict`, but a group that was not fitted has its most likely effects, which are zero.
        """
        outcome, frame = self.outcome, self.scorer.read(new, offset, groups)
        members = members_of(self.design, outcome, new, strata, len(frame))
        chance = chances(self.scorer, frame, groups, members)
        if outcome.levels:
            levels = pd.Index(outcome.levels, name="level")
            return pd.DataFrame(chance[..., 0].T, index=frame.index, columns=levels)
        return pd.Series(chance[:, 0], index=frame.index, name="probability")

    def __repr__(self) -> str:
        table = pd.DataFrame({"coef": self.coef, "se": self.se}).rename_axis(None)
        freedom = "" if self.df is None else f", with {self.df:,.0f} degrees of freedom"
        note = f"\nStandard errors are design-based{freedom}." if self.outcome.design_based else ""
        subject = "levels of" if self.outcome.levels else "event"
        return (
            f"{self.kind} estimate for the {subject} {self.outcome.event}\n"
            f"{table.to_string(float_format='{:.6g}'.format)}\nDeviance {self.deviance:.6g}"
            f"{note}"
        )
