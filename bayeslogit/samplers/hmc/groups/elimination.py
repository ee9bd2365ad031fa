"""From the stand-in to the stages: integrate out one batch after another, last first.

A stage follows its own spread and loadings exactly. What comes after it is integrated out at one
typical ``theta``. That is safe in this order, because a later batch is finer, so that its sd is
better known; and the coefficients, whose prior has no ``theta``, follow the batches whose sds are
least known.
"""

import numpy as np

from bayeslogit.core.rows import Array
from bayeslogit.samplers.hmc.groups.layout import Layout
from bayeslogit.samplers.hmc.groups.likelihood import StandIn
from bayeslogit.samplers.hmc.groups.stages import Stage, Stages
from bayeslogit.samplers.hmc.groups.sweeps import Priors, Sweeps


def eliminate(stand_in: StandIn, layout: Layout, priors: Priors) -> tuple[Stages, Sweeps]:
    """The stand-in includes the coefficients' prior. `priors` are the batches' regressions."""
    many, sweeps, system = _eliminate_many(stand_in, layout, priors)
    at = layout.coefficients
    scale = np.sqrt(np.diag(stand_in.core[at, at]))[:, None] + np.finfo(float).tiny ** 0.25
    # The symmetric root, so that each coordinate stays close to one coefficient.
    precisions, axes = np.linalg.eigh(system[at, at] / scale / scale.T)
    root = axes / np.sqrt(np.maximum(precisions, 1e-12)) @ axes.T / scale
    rows = _rows(system, at)
    solved = root @ (root.T @ rows)
    linear = Stage(np.empty((0, 1)), solved[:, -1:], solved[:, :-1])
    system = _rest(system, at) + rows[:, :-1].T @ (solved * _signs(at))

    few = []
    for index in reversed(range(layout.few)):
        batch, (prior, slopes) = layout.batches[index], priors[index]
        h, axes = np.linalg.eigh(system[batch.at, batch.at])
        h, rows = np.maximum(h, 0)[:, None], axes.T @ _rows(system, batch.at)
        few.append(Stage(h, rows[:, -1:], rows[:, :-1], axes=axes))
        mean = np.zeros_like(rows)
        for other, slope in slopes.items():
            mean[:, layout.batches[other].at] = slope * axes.T
        rows = rows + prior * mean
        change = rows[:, :-1].T @ (rows / (h + prior)) - prior * mean[:, :-1].T @ mean
        system = _rest(system, batch.at) + change * _signs(batch.at)
    return Stages(layout, few[::-1] + many, linear, root), sweeps


def _eliminate_many(
    stand_in: StandIn, layout: Layout, priors: Priors
) -> tuple[list[Stage], Sweeps, Array]:
    """Also gives what is left for the core, as the system ``[H, pull]``."""
    core, few = layout.core, layout.few
    system = np.column_stack([stand_in.core, stand_in.pull])
    diagonals = [stand_in.diagonal[batch.at] for batch in layout.batches[few:]]
    own = [(prior, {j - few: s for j, s in slopes.items()}) for prior, slopes in priors[few:]]
    sweeps = Sweeps.of(diagonals, stand_in.links, own)
    signs = _signs(slice(core, None))
    right = sweeps.up(system[core:] * signs)
    solved = sweeps.solve(right)
    # In this form, an error in the solution counts only by its square.
    explained = right.T @ solved + solved.T @ (right - sweeps.whitened(solved))
    stages = []
    for sweep in sweeps.sweeps:
        pull = np.sqrt(sweep.precision)[:, None] * solved[sweep.at]
        sparse = None if sweep.links is None else -sweep.links
        stages.append(Stage(sweep.h[:, None], pull[:, -1:].copy(), pull[:, :-1].copy(), sparse))
    return stages, sweeps, system[:core] + explained[:-1] * signs


def _signs(at: slice) -> Array:
    """Turn ``[H, pull]`` into the map from ``[w, 1]`` to the pull that is left, and back."""
    return np.append(-np.ones(at.start), 1)


def _rows(system: Array, at: slice) -> Array:
    """The pull on the unknowns `at`, as a map from those before them and a one."""
    return np.column_stack([-system[at, : at.start], system[at, -1]])


def _rest(system: Array, at: slice) -> Array:
    return np.column_stack([system[: at.start, : at.start], system[: at.start, -1]])
