"""A scale for the sds on which their posterior has no long tail."""

from dataclasses import dataclass

import numpy as np

from bayeslogit.core.rows import Array
from bayeslogit.samplers.hmc.groups.maps import Mapped, in_single
from bayeslogit.samplers.hmc.groups.stages import Stages

SOFTNESS = 0.5


@dataclass(frozen=True)
class SoftFloor:
    """``sd = unit * softplus(steepness * sinh(t))``, from ``t`` in the first rows to log sds.

    Data learn of an sd through ``sd^2 + noise^2``, so this is a log scale above one level's
    sampling noise, and linear below it. Within the smallest sd that all the levels together can
    tell from zero, it closes quickly on zero. The log alone would have a long tail there.
    """

    unit: Array
    steepness: Array

    @classmethod
    def of(cls, stages: Stages) -> "SoftFloor":
        """The prior's scale, one, stands for the noise where the data say less than it does."""
        total, squares = np.array([(s.h.sum(), (s.h**2).sum()) for s in stages.stages]).T
        noise = np.sqrt((total + 1) / (squares + 1))
        unit = SOFTNESS * (squares + 1) ** -0.25
        return cls(unit[:, None], (noise / unit)[:, None])

    def forward(self, values: Array) -> Mapped:
        t = values[: len(self.unit)]
        inner, rate, tanh = self.steepness * np.sinh(t), self.steepness * np.cosh(t), np.tanh(t)
        soft = np.logaddexp(0, inner)
        rising = rate * np.exp(inner - soft)
        slope = rising / soft
        np.log(self.unit * soft, out=t)

        def back(by_values: Array) -> Array:
            by_values[: len(t)] = (by_values[: len(t)] + 1) * slope + (rising - rate - tanh)
            return by_values

        return Mapped(values, lambda: -np.log(slope).sum(axis=0), back)

    def inverse(self, values: Array) -> Array:
        soft = np.exp(values[: len(self.unit)]) / self.unit
        t = np.arcsinh((soft + np.log(-np.expm1(-soft))) / self.steepness)
        return np.vstack([t, values[len(t) :]])

    def single(self, points: int) -> "SoftFloor":
        return in_single(self, points, "unit", "steepness")
