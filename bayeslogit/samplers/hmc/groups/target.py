"""The posterior of a model with group terms, as a target for HMC. Points are columns.

The chains' coordinates ``z`` lead to the model's by a row of invertible maps:

    z --whitening, drift, skew, soft floor--> (theta, x) --stages--> (theta, w).

The energy is the model's own less the log Jacobian, so the maps change the speed alone.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from bayeslogit.core.rows import Array
from bayeslogit.samplers.hmc.groups.drift import Drift
from bayeslogit.samplers.hmc.groups.maps import Map, Mapped, Whitening
from bayeslogit.samplers.hmc.groups.posterior import GroupPosterior
from bayeslogit.samplers.hmc.groups.skew import Skew
from bayeslogit.samplers.hmc.groups.soft_floor import SoftFloor
from bayeslogit.samplers.hmc.groups.stages import Stages
from bayeslogit.samplers.hmc.heavy_tails import HeavyTails
from bayeslogit.samplers.hmc.kernel import metropolis
from bayeslogit.samplers.hmc.target import Chains, Reshaped, Target
from bayeslogit.samplers.hmc.warm_up import whitening

MOST_STAND_IN = 48  # points
FEW_ROWS = 2**15  # four tiles


class GroupTarget(Target):
    def __init__(
        self,
        posterior: GroupPosterior,
        maps: Sequence[Map],
        stages: Stages,
        dtype: DTypeLike = float,
    ) -> None:
        self.posterior, self.maps, self.stages, self._dtype = posterior, maps, stages, dtype
        self.width = posterior.covariances.size + stages.layout.size
        self.work = posterior.likelihood.count + 4 * self.width
        self.in_memory = posterior.likelihood.rows.parts.in_memory
        # Only tiles are shared out, which gains little if they are few or the maps are large.
        few_rows = posterior.likelihood.count < max(FEW_ROWS, 8 * self.width)
        self.on_one_thread = self.in_memory and few_rows
        self._singles: dict[int, GroupTarget] = {}

    def energy(self, z: Array) -> Array:
        mapped = self._through(z)
        energy = self.posterior.energy(self.stages, mapped[-1].values)
        return np.asarray(energy + sum(each.energy() for each in mapped))

    def gradient(self, z: Array) -> Array:
        """In single precision."""
        return self._single(z.shape[1]).own_gradient(z)

    def own_gradient(self, z: Array) -> Array:
        """In this target's own precision."""
        mapped = self._through(z)
        gradient = self.posterior.gradient(self.stages, mapped[-1].values)
        for each in reversed(mapped):
            gradient = each.back(gradient)
        return gradient

    def unknowns(self, z: Array) -> Array:
        """``theta``, and below it ``w``."""
        return np.concatenate(self.posterior.point(self.stages, self._through(z)[-1].values)[:2])

    def parameters(self, z: Array) -> tuple[Array, Array]:
        posterior, layout = self.posterior, self.stages.layout
        _, w, factor, _ = posterior.point(self.stages, self._through(z)[-1].values)
        coef = posterior.dense.coefficients(w[layout.coefficients].T).T
        effects = [each.reshape(-1, z.shape[1]) for each in layout.effects(w)]
        main = np.concatenate([coef, *posterior.covariances.parameters(factor)])
        return main, np.concatenate(effects, dtype=layout.dtype)

    def other_moves(self, chains: Chains, rng: np.random.Generator) -> Chains:
        if self.posterior.prior.gaussian:
            return chains
        # Effects must stay where data are separated, and follow a predictor that is one of groups.
        for follow in (False, True):
            w = self.unknowns(chains.z)[self.posterior.covariances.size :]
            shift, log_jacobian = self._heavy_tails.rescaling(
                w[self.stages.layout.coefficients], rng
            )
            z, gained = self.shifted(chains.z, shift, follow)
            chains = metropolis(chains, z, log_jacobian + gained, rng)[0]
        return chains

    def shifted(self, z: Array, shift: Array, follow: bool) -> tuple[Array, Array | float]:
        """The points whose coefficients are greater by `shift`, and the maps' log Jacobian.

        The effects stay as they are, unless they `follow` as the stand-in expects. Either way, the
        stages add nothing to the Jacobian.
        """
        count, at = self.posterior.covariances.size, self.stages.layout.coefficients
        if follow:
            x = self._through(z)[-1].values
            x[count:][at] += np.linalg.solve(self.stages.root, shift)
            moved = self._back(x)
        else:
            unknowns = self.unknowns(z)
            unknowns[count:][at] += shift
            moved = self._coordinates(unknowns)
        before, after = (sum(each.energy() for each in self._through(end)) for end in (z, moved))
        return moved, after - before

    def reshaped(self, visited: Array, z: Array) -> Reshaped:
        posterior, count = self.posterior, self.posterior.covariances.size
        unknowns = posterior.by_columns(self.unknowns, visited)
        some = np.linspace(0, visited.shape[1] - 1, MOST_STAND_IN, dtype=int)
        theta, w = np.median(unknowns[:count], axis=1), unknowns[count:, some]
        stages, sweeps = posterior.stages(theta, w)
        plain = GroupTarget(posterior, [SoftFloor.of(stages)], stages)

        # Each map in turn is fitted to the points, and takes them and their gradients a step back.
        y = posterior.by_columns(lambda some: plain._coordinates(some).astype(np.float32), unknowns)
        del unknowns
        gradient = posterior.by_columns(plain._single(1).own_gradient, y)
        skew, head = Skew.fit(y, gradient), count + stages.layout.core
        patterns = [*_patterns(stages, skew, w.mean(axis=1))]
        drift = Drift.fit(y, gradient, count, head, patterns)
        basis = whitening(y[:head], gradient[:head])[1]
        linear = Whitening(basis, *sweeps.slow_directions())

        # By Stein's identity, the force that is left tells how far each variance exceeds one.
        left = basis @ (basis.T @ gradient[:head]) - y[:head]
        excess = float((left.var(axis=1) / (basis**2).sum(axis=1)).max())
        maps: list[Map] = [linear, *([drift] if drift else []), skew, *plain.maps]
        target = GroupTarget(posterior, maps, stages)
        return Reshaped(target, target._coordinates(self.unknowns(z)), excess)

    @cached_property
    def _heavy_tails(self) -> HeavyTails:
        return HeavyTails.of(self.posterior.prior)

    def _through(self, z: Array) -> list[Mapped]:
        mapped, values = [], z.astype(self._dtype, order="C")
        for each in self.maps:
            mapped.append(each.forward(values))
            values = mapped[-1].values
        return mapped

    def _coordinates(self, unknowns: Array) -> Array:
        count = self.posterior.covariances.size
        return self._back(
            self.posterior.coordinates(self.stages, unknowns[:count], unknowns[count:])
        )

    def _back(self, values: Array) -> Array:
        for each in reversed(self.maps):
            values = each.inverse(values)
        return values

    def _single(self, points: int) -> "GroupTarget":
        if points not in self._singles:
            maps, stages = [each.single(points) for each in self.maps], self.stages.single(points)
            self._singles[points] = GroupTarget(self.posterior, maps, stages, np.float32)
        return self._singles[points]


def _patterns(stages: Stages, skew: Skew, w: Array) -> Iterator[tuple[Array, Array]]:
    """Ways for a batch to drift: by its levels' skews, all alike, and by its effects' sizes."""
    tilts, zeros = (skew.bend / skew.scale)[:, 0], np.zeros(len(skew.bend))
    for batch, stage in zip(stages.layout.batches, stages.stages, strict=True):
        own, sizes = zeros.copy(), zeros.copy()
        own[-len(w) :][batch.at] = 1
        sizes[-len(w) :][batch.at] = stage.to_axes(w[batch.at]) * np.sqrt(stage.h[:, 0])
        yield from ((own * tilts, zeros), (sizes, zeros), (zeros, own * tilts**2), (zeros, own))
