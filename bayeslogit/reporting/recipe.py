"""How to make a fit again: the call, and the versions that ran it."""

import platform
from importlib.metadata import version

import bayeslogit
from bayeslogit.fit import Fit

LONGEST_PRIOR = 20_000  # characters: a larger covariance matrix is left to the user to supply


def python_call(fit: Fit) -> str:
    """Source that repeats the fit. What the fit cannot spell out is named in a comment."""
    design, given = fit.design, fit.outcome.given
    if design.formula is None:
        maker, needed = "bl.Model.from_arrays", ["X", "y"]
        arguments = [*needed, f"names={list(design.terms)!r}"]
    else:
        maker, needed = "bl.Model", ["data"]
        arguments = [repr(design.formula), *needed]
    options = {name: None if value is None else repr(value) for name, value in given.items()}
    if fit.prior.call is not None:
        options["prior"] = fit.prior.call if len(fit.prior.call) <= LONGEST_PRIOR else None
    if "levels" in options:
        options["levels"] = repr(list(fit.outcome.levels))
    options |= fit.group_prior.calls if fit.group_prior else {}
    needed += [name for name, source in options.items() if source is None]
    arguments += [f"{name}={source or name}" for name, source in options.items()]
    request = "".join(f"{name}={value!r}, " for name, value in fit.request.items())
    lines = [f"model = {maker}(", *(f"    {argument}," for argument in arguments), ")"]
    if not fit.pooled:
        lines += [f"fit = model.fit({request}seed={fit.seed})"]
    else:
        table = "(X, y)" if design.formula is None else "data"
        needed = ["copies", *(name for name in needed if name not in ("X", "y", "data"))]
        body = [f"    {line}" for line in (*lines, f"fits.append(model.fit({request}seed=seed))")]
        loop = f"for {table}, seed in zip(copies, {[copy.seed for copy in fit.pooled]}):"
        lines = ["fits = []", loop, *body, "fit = bl.pool(fits)"]
    comment = f"# {', '.join(needed)}: as in the original fit"
    return "\n".join(["import bayeslogit as bl", "", comment, *lines])


def versions(with_pymc: bool) -> dict[str, str]:
    """The versions of Python and of the packages that bear on the numbers."""
    names = ["numpy", "scipy", "pandas", "formulaic", "arviz", "matplotlib", *["pymc"] * with_pymc]
    own = {"bayeslogit": bayeslogit.__version__, "Python": platform.python_version()}
    return own | {name: version(name) for name in names}
