import pytest

import bayeslogit as bl


@pytest.mark.parametrize(
    "call",
    [
        bl.loo,
        bl.calibration,
        bl.sensitivity,
        bl.predictive_check,
        bl.plot_odds_ratios,
        lambda model: bl.plot_curve(model, "age"),
        lambda model: bl.plot_trace(model, "age"),
        lambda model: bl.agreement(model, model),
        lambda model: bl.compare({"a": model, "b": model}),
    ],
)
def test_a_model_that_was_not_fitted_is_named(births, call):
    with pytest.raises(bl.DataError, match=r"result of model.fit\(\), not a Model"):
        call(bl.Model("low ~ age", births))
