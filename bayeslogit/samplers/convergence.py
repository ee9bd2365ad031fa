"""Run Markov chains until their R-hat and ESS show that they have converged."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bayeslogit.core.estimation.irls import Mode
from bayeslogit.core.rows import Array
from bayeslogit.errors import SamplingError
from bayeslogit.samplers.diagnostics import diagnose, rhat_of_many, suspects
from bayeslogit.samplers.sample import Sample

RHAT, ESS = 1.01, 400
LEAST_CHECKED = 4000  # with fewer draws than this, R-hat is too noisy for its threshold


class Kept(NamedTuple):
    """Draws as chain x draw x parameter, and any levels' effects as effect x chain x draw."""

    main: Array
    effects: Array = np.empty(0)


def converged_sample(
    sampler: str,
    run: Callable[[Array], Kept],
    chains: int,
    draws: int,
    most_thinning: int,
    remedy: str,
    thinning: float = 1.0,
) -> Sample:
    """Run for ever longer, and thin back to `draws`, until the draws pass every check.

    ``run(steps)`` gives each chain's draws at those steps, which are `thinning` apart at first.
    """
    length = -(-max(draws, LEAST_CHECKED) // chains)
    while True:
        kept, effects = run((np.arange(length) * thinning).astype(int))
        found = diagnose(kept[..., suspects(kept)])
        worst = {name: float(v.max() if name == "rhat" else v.min()) for name, v in found.items()}
        if len(effects):
            worst["rhat"] = max(worst["rhat"], rhat_of_many(effects))
        if worst["rhat"] < RHAT and min(worst["ess_bulk"], worst["ess_tail"]) >= ESS:
            break
        if thinning >= most_thinning:
            raise SamplingError(
                f"The {sampler} chains did not converge in {length * thinning:,.0f} steps each "
                f"(R-hat {worst['rhat']:.3f}, must be below {RHAT}; ESS "
                f"{min(worst['ess_bulk'], worst['ess_tail']):.0f}, must reach {ESS}). {remedy}"
            )
        shortfall = (worst["rhat"] - 1) / (0.8 * (RHAT - 1))
        thinning = min(thinning * (max(shortfall, 1.3) if shortfall < 2.5 else 2.5), most_thinning)

    flat = kept.reshape(-1, kept.shape[2])
    effects = effects.reshape(len(effects), len(flat))
    if len(flat) > draws:
        picks = np.arange(draws) * len(flat) // draws
        flat, effects, chains = flat[picks], effects.take(picks, axis=1), 4
    diagnostics = worst | {"thinning": thinning}
    return Sample(sampler, flat, chains, diagnostics=diagnostics, effects=effects)


def several_matter(modes: Sequence[Mode]) -> bool:
    """Whether chains could pass every check in one mode, and miss a thousandth of the mass."""
    mode, *rivals = sorted(modes, key=lambda mode: -mode.log_mass)
    return any(mode.distance(rival) > 3 and rival.log_mass > mode.log_mass - 7 for rival in rivals)
