"""A quick proof that yes/no rows are not separated."""

import numpy as np

from bayeslogit.core.estimation.irls import newton
from bayeslogit.core.families.logit import Logit
from bayeslogit.core.linalg import condition, gram, whitener
from bayeslogit.core.posterior import Posterior
from bayeslogit.core.rows import Array, Block, Rows


def overlap_is_proved(rows: Rows) -> bool:
    """Prove from a fit's residuals that the cone is zero, if they allow it.

    Give the constraints a_i weights u_i >= 0. For b in the cone, g . b = sum u_i a_i . b is at
    least the root of sum (u_i a_i . b)^2 = b' G b. No b but zero can do that if g' G^-1 g < 1.
    The cone does not depend on the link, so a logistic fit supplies the weights for all of them.
    """
    if not 0 < rows.width <= rows.count:
        return False
    plain, logit = rows.seen_through(_plain), Logit()
    start = np.zeros(rows.width)
    coef = newton(Posterior.of(plain, logit), start, steps=12, tolerance=0.01, rough=True).coef

    def sums(block: Block) -> tuple[Array, Array]:
        eta, failures = block.x @ coef, block.cases - block.events
        up, down = block.events * logit.complement(eta.copy()), failures * logit.mean(eta)
        return gram(block.x, up**2 + down**2), (up - down) @ block.x

    squares, total = plain.sum(sums, keeps_codes=True)
    white = whitener(squares)
    reach = np.linalg.norm(total @ white)
    return condition(squares, white) < 1e8 and bool(reach < 0.5)


def _plain(block: Block) -> Block:
    return Block(block.x, block.successes, block.trials, block.weights)
