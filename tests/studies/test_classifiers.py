import numpy as np
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure
from scipy import optimize, stats

from bayeslogit.studies.classifiers import VARIANCES, best_error, draw_panel, simulate, train


def sample(variance, seed=0):
    return simulate(np.random.default_rng(seed), variance)


def test_the_classes_have_the_stated_sizes_centres_and_variance():
    assert np.bincount(sample(5)[1]).tolist() == [20, 10]
    points, labels = simulate(np.random.default_rng(0), 30, times=2000)
    assert (np.diff(labels) < 0).any()
    for label, centre in enumerate((-3, 7)):
        assert points[labels == label].mean(axis=0) == pytest.approx([centre] * 2, abs=0.15)
        assert points[labels == label].var(axis=0) == pytest.approx([30] * 2, rel=0.04)


def test_the_line_is_the_mle_or_the_map_where_a_line_separates():
    kinds = set()
    for seed in range(8):
        points, labels = sample(30, seed)
        trained, x = train(points, labels, seed), sm.add_constant(points)
        signed = (2 * labels - 1)[:, None] * x
        separable = optimize.linprog([0] * 3, -signed, -np.ones(30), bounds=(None, None)).success
        assert trained.estimate == ("MAP" if separable else "MLE")
        if not separable:
            expected = sm.Logit(labels, x).fit(disp=False).params
            assert [trained.irls.intercept, *trained.irls.normal] == pytest.approx(expected)
        kinds.add(trained.estimate)
    assert kinds == {"MAP", "MLE"}


@pytest.mark.parametrize("variance", VARIANCES)
def test_best_error_is_the_overlap_of_the_two_densities(variance):
    along = np.linspace(-80, 80, 400_001)  # the line through both centres
    zero, one = (stats.norm(c * np.sqrt(2), np.sqrt(variance)).pdf(along) for c in (-3, 7))
    overlap = np.trapezoid(np.minimum(2 / 3 * zero, 1 / 3 * one), along)
    assert best_error(variance) == pytest.approx(overlap, rel=1e-5)


def test_lines_and_error_rates_are_not_cut_to_integers():
    points, labels = sample(50)
    trained, ax = train(points, labels, 0), Figure().add_subplot()
    draw_panel(ax, trained, points, labels)
    for drawn, line in zip(ax.lines[-2:], (trained.irls, trained.perceptron), strict=True):
        assert line.score(np.array([drawn.get_xy1(), drawn.get_xy2()])) == pytest.approx(
            [0, 0], abs=1e-9
        )
        wrong = np.sum((points @ line.normal + line.intercept > 0) != labels)
        assert wrong % 3
        assert drawn.get_label().endswith(f"ERR {100 * wrong / 30:.2f}%")
