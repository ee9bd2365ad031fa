"""Bayesian logistic regression: exact posterior draws from a table and a formula."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bayeslogit.analysis.agreement import agreement
    from bayeslogit.analysis.calibration import calibration
    from bayeslogit.analysis.comparison import compare
    from bayeslogit.analysis.estimate import Estimate
    from bayeslogit.analysis.loo import loo
    from bayeslogit.analysis.predictive import predictive_check
    from bayeslogit.analysis.sensitivity import sensitivity
    from bayeslogit.core.priors import Flat, Normal, StudentT
    from bayeslogit.data.files import read_table
    from bayeslogit.errors import (
        BayesLogitError,
        BayesLogitWarning,
        DataError,
        SamplingError,
        SeparationError,
    )
    from bayeslogit.fit import Fit
    from bayeslogit.model import Model
    from bayeslogit.reporting.fit_page import report
    from bayeslogit.reporting.plots import (
        plot_calibration,
        plot_curve,
        plot_odds_ratios,
        plot_pareto_k,
        plot_predictive_check,
        plot_prior_posterior,
        plot_trace,
    )
    from bayeslogit.storage import load, save

# Each name is imported on first use, so that `bayeslogit --help` does not wait for pandas.
_HOMES = {
    "BayesLogitError": "errors",
    "BayesLogitWarning": "errors",
    "DataError": "errors",
    "Estimate": "analysis.estimate",
    "Fit": "fit",
    "Flat": "core.priors",
    "Model": "model",
    "Normal": "core.priors",
    "SamplingError": "errors",
    "SeparationError": "errors",
    "StudentT": "core.priors",
    "agreement": "analysis.agreement",
    "calibration": "analysis.calibration",
    "compare": "analysis.comparison",
    "load": "storage",
    "loo": "analysis.loo",
    "predictive_check": "analysis.predictive",
    "plot_calibration": "reporting.plots",
    "plot_curve": "reporting.plots",
    "plot_odds_ratios": "reporting.plots",
    "plot_pareto_k": "reporting.plots",
    "plot_predictive_check": "reporting.plots",
    "plot_prior_posterior": "reporting.plots",
    "plot_trace": "reporting.plots",
    "read_table": "data.files",
    "report": "reporting.fit_page",
    "save": "storage",
    "sensitivity": "analysis.sensitivity",
}
__all__ = [
    "BayesLogitError",
    "BayesLogitWarning",
    "DataError",
    "Estimate",
    "Fit",
    "Flat",
    "Model",
    "Normal",
    "SamplingError",
    "SeparationError",
    "StudentT",
    "agreement",
    "calibration",
    "compare",
    "load",
    "loo",
    "predictive_check",
    "plot_calibration",
    "plot_curve",
    "plot_odds_ratios",
    "plot_pareto_k",
    "plot_predictive_check",
    "plot_prior_posterior",
    "plot_trace",
    "read_table",
    "report",
    "save",
    "sensitivity",
]
__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'bayeslogit' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"bayeslogit.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
