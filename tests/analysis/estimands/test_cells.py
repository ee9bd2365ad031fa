import dask.dataframe as dd
import pytest

import bayeslogit as bl

pytestmark = pytest.mark.filterwarnings("error")
NAMED = r"A cell has no data: \(drug = b, site = west\)"


def fitted(rows, terms="drug * site"):
    return bl.Model(f"y ~ {terms}", rows, trials="n").fit(seed=1)


@pytest.mark.parametrize(
    "terms", ["drug * site", "site * C(drug, Treatment('b'))", "C(drug, Sum) * site", "drug:site"]
)
def test_an_effect_names_the_empty_cell_under_any_coding(case, terms):
    with pytest.warns(bl.BayesLogitWarning, match=NAMED):
        table = fitted(case("empty_cell"), terms).effect("drug")
    assert table["no_data"].item() == pytest.approx(800 / 1200)
    assert "site = west" in table.attrs["note"]
    # By symmetry the seen sites cancel, and the empty cell is as likely near 0 as near 1.
    ends = table[["mean", "lower", "upper"]].iloc[0].tolist()
    assert ends == pytest.approx([0, -0.33, 0.33], abs=0.025)


@pytest.mark.parametrize("on_dask", [False, True])
def test_only_the_rows_that_reach_the_cell_are_marked(case, on_dask):
    rows = case("empty_cell")
    fit = fitted(dd.from_pandas(rows, npartitions=2) if on_dask else rows)
    with pytest.warns(bl.BayesLogitWarning, match=NAMED):
        tables = fit.effect("drug", by="site"), fit.effect("site"), fit.curve("drug", by="site")
    shares = [[0, 0, 1], [0, 200 / 1200], [0, 0, 0, 0, 0, 1]]
    assert [table["no_data"].tolist() for table in tables] == shares
    assert "no_data" not in fit.effect("site", values=["east", "north"])
    assert "no_data" not in fitted(rows, "drug + site").effect("drug")


def test_the_cells_of_a_threshold_and_of_a_flag(case):
    rows = case("empty_cell").assign(dose=[1, 9, 2, 8, 3], west=[0, 0, 0, 0, 1])
    fit = fitted(rows, "I(dose > 5) * west")
    with pytest.warns(bl.BayesLogitWarning, match=r"I\(dose > 5\) = True, west = 1"):
        assert fit.effect("dose", values=(1, 9))["no_data"].item() == pytest.approx(800 / 1200)
