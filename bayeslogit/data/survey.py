"""A design-based model's rows, as the samplers and the sandwich take them."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from bayeslogit.core.estimation.irls import Mode
from bayeslogit.core.estimation.sandwich import Clustered, Sandwich, sandwich
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.rows import Array, Block, Rows
from bayeslogit.data.dataset import Dataset, frame_block
from bayeslogit.data.design import Design
from bayeslogit.data.outcome import Outcome
from bayeslogit.data.weighting import cluster_ids
from bayeslogit.samplers.sample import Sample


@dataclass(frozen=True)
class Likelihood:
    """The rows to fit, whose weights are the data's times `power`.

    Sampling weights that average one can misstate the information badly: 500 cases and 500
    controls of a rare disease would pass for a single event, which any prior outweighs. The power
    makes the likelihood as sure of the overall event rate as the weighted sample is. For all other
    data it is one.
    """

    data: Dataset
    rows: Rows
    power: float

    @classmethod
    def of(cls, data: Dataset) -> "Likelihood":
        rate = data.tally.events / data.tally.cases
        if data.outcome.weighting != "sampling" or not 0 < rate < 1:
            return cls(data, data.rows, 1.0)
        variance = data.rows.sum(partial(_squared_residuals, rate))
        power = float(data.tally.cases * rate * (1 - rate) / variance)
        parts = data.rows.parts.map(partial(_raised, power))
        return cls(data, replace(data.rows, parts=parts), power)

    @cached_property
    def flat(self) -> Posterior:
        """The likelihood, as a posterior under a flat prior."""
        return Posterior.of(*self.data.outcome.family.likelihood(self.rows))

    @property
    def comparisons(self) -> Rows:
        """Yes/no rows that are separated or collinear in just the directions that these are."""
        return self.flat.family.comparisons(self.flat.rows)

    def sandwich(self, mode: Mode) -> Sandwich | None:
        """The covariance of a mode of these rows, if they are design-based."""
        design, outcome = self.data.design, self.data.outcome
        if not outcome.design_based:
            return None
        read = partial(_clustered, design, outcome, self.power)
        clusters = None if outcome.cluster is None else self.data.frames.map(read)
        return sandwich(mode, clusters, frequencies=outcome.weighting == "frequency")

    def design_based(self, sample: Sample, sandwich: Sandwich, rng: np.random.Generator) -> Sample:
        """The draws with the sandwich covariance. A weighted likelihood has no evidence."""
        effect = float(np.mean(sandwich.sampling + sandwich.prior)) / self.power
        facts = {"units": sandwich.units, "df": sandwich.df, "design_effect": effect}
        return replace(
            sample,
            draws=sandwich.adjust(sample.draws, rng),
            evidence=None,
            diagnostics=sample.diagnostics | facts,
        )


def _squared_residuals(rate: float, block: Block) -> Array:
    assert block.weights is not None
    squares = block.events * (1 - rate) ** 2 + (block.cases - block.events) * rate**2
    return np.asarray(np.dot(block.weights, squares))


def _raised(power: float, block: Block) -> Block:
    return block if block.weights is None else replace(block, weights=block.weights * power)


def _clustered(design: Design, outcome: Outcome, power: float, frame: pd.DataFrame) -> Clustered:
    block = _raised(power, frame_block(design, outcome, frame))
    return block, cluster_ids(frame[outcome.cluster])
