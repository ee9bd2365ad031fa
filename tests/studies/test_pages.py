import re

import pytest

import bayeslogit as bl
from bayeslogit import studies
from bayeslogit.studies import classifiers
from tests.reporting.browser import faults
from tests.reporting.reading import lettering, numbers, rows, words

# By grid quadrature: the posterior mean and sd.
TRUTH = {
    "Slope w₁": (10.654265, 5.920234),
    "Intercept w₂": (1.729984, 7.106664),
    "P(x = −1)": (0.177746, 0.326428),
    "P(x = 0)": (0.584585, 0.429853),
    "P(x = 1.5)": (0.989869, 0.055860),
}
EVIDENCE = 0.297962


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(classifiers, "REPEATS", 30)
        return studies.run(tmp_path_factory.mktemp("studies") / "new", seed=1)


@pytest.fixture(scope="module")
def pages(paths):
    return {path.stem: path.read_text(encoding="utf-8") for path in paths}


def test_the_pages_are_sound_in_a_browser(paths):
    assert faults(paths) == {}


def test_three_small_pages_link_only_to_each_other(paths, pages):
    names = [path.name for path in paths]
    assert names == ["index.html", "posterior.html", "classifiers.html"]
    assert all(path.stat().st_size < 2_000_000 for path in paths)
    assert set(re.findall(r'<a href="([^"]*)', "".join(pages.values()))) == set(names)


def test_the_posterior_study_has_every_panel(pages):
    figures = pages["posterior"].split("<figure")[1:]
    assert [len(lettering(figure)) for figure in figures] == [6, 1, 2, 1, 6, 2, 3, 5, 2]


@pytest.mark.parametrize("quantity", TRUTH)
def test_each_samplers_row_matches_quadrature(pages, quantity):
    group = pages["posterior"].split(f'colspan="6">{quantity}<')[1].split('<tr><th scope="rowg')[0]
    table, (mean, sd) = rows(group.split("</table>")[0]), TRUTH[quantity]
    assert list(table) == ["Ancestral", "Envelope", "NUTS"]
    for cells in table.values():
        found, *_, ess, _ = numbers(" ".join(cells))
        assert found == pytest.approx(mean, abs=4 * sd / ess**0.5)


def test_the_text_has_the_map_the_evidence_and_the_verdict(pages):
    text = words(pages["posterior"])
    assert "no maximum-likelihood estimate exists" in text
    assert "finds it at w = (3.05, 1.06)" in text
    assert "the MAP curve says 74%" in text
    rate = float(re.search(r"an acceptance rate of ([\d.]+)%", text)[1])
    assert rate == pytest.approx(100 * EVIDENCE, abs=1.8)  # four standard errors
    assert "the samplers agree" in text


def test_only_the_ancestral_sampler_dies_out(pages):
    ancestral, envelope = rows(pages["posterior"])["1,000"]
    assert re.fullmatch("[0-9.]+ × 10⁻...", ancestral)
    assert numbers(envelope)[0] > 50


def test_each_panel_names_its_errors_and_says_where_no_mle_exists(pages):
    panels = [" | ".join(texts) for texts in lettering(pages["classifiers"])]
    assert [re.search(r"Variance (\d+)", panel)[1] for panel in panels] == ["5", "10", "30", "50"]
    assert all(len(re.findall(r"ERR \d+\.\d\d%", panel)) == 2 for panel in panels)
    assert {("no MLE exists" in p, "IRLS (MAP)" in p) for p in panels} == {
        (True,) * 2,
        (False,) * 2,
    }


def test_errors_on_fresh_points_lie_between_the_best_and_the_perceptrons(pages):
    for variance in (30, 50):
        cells = rows(pages["classifiers"])[f"Variance {variance}"]
        _, perceptron, irls, predictive, best = numbers(" ".join(cells))
        assert best < min(irls, predictive) <= max(irls, predictive) < perceptron


def test_a_file_in_place_of_the_folder_is_refused(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(bl.DataError, match="Cannot make the folder"):
        studies.run(tmp_path / "taken", seed=1)
