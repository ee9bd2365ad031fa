import numpy as np
import pytest
from scipy.special import ndtr

from bayeslogit.core.families import family_named
from bayeslogit.core.families.ordinal import Ordinal


@pytest.mark.parametrize("names", ["ab", "abcde"])
def test_one_levels_mean_is_its_share_between_its_cutpoints(names):
    family = Ordinal(family_named("probit"), names)
    eta = np.sort(np.random.default_rng(0).normal(size=(len(names) - 1, 6, 7)), axis=0)
    found = [family.mean_of(level, eta.copy()) for level in range(len(names))]
    np.testing.assert_allclose(found, np.diff(ndtr(eta), axis=0, prepend=0, append=1))
