"""The priors that users state."""

from bayeslogit.core.priors.arguments import Labels, Stated, covariance, numbers, source
from bayeslogit.errors import DataError


class Normal:
    """A normal prior on the coefficients as written.

    Parameters
    ----------
    mean, sd
        One number for all the terms, or one for each: in their order, or by name in a Series or
        a dict.
    cov
        A covariance matrix in place of `sd`: in the order of the terms, or by name in a DataFrame.
    """

    def __init__(
        self, mean: Stated = 0, sd: Stated | None = None, cov: Stated | None = None
    ) -> None:
        if (sd is None) == (cov is None):
            raise DataError("Give Normal either an sd, as in Normal(0, 2.5), or cov=, not both.")
        self.labels: Labels = {}
        self.mean = numbers("mean", mean, self.labels)
        self.sd = None if sd is None else numbers("sd", sd, self.labels, positive=True)
        self.cov = None if cov is None else covariance(cov, self.labels)

    def __repr__(self) -> str:
        spread = f"cov={_shown(self, 'cov')}" if self.sd is None else _shown(self, "sd")
        return f"Normal({_shown(self, 'mean')}, {spread})"


class StudentT:
    """Independent Student-t priors on the coefficients as written.

    Parameters
    ----------
    df, mean, scale
        Degrees of freedom, centre and scale: one number for all the terms, or one for each, in
        their order or by name.
    """

    def __init__(self, df: Stated, mean: Stated = 0, scale: Stated = 2.5) -> None:
        self.labels: Labels = {}
        self.df = numbers("df", df, self.labels, positive=True)
        self.mean = numbers("mean", mean, self.labels)
        self.scale = numbers("scale", scale, self.labels, positive=True)

    def __repr__(self) -> str:
        return f"StudentT({_shown(self, 'df')}, {_shown(self, 'mean')}, {_shown(self, 'scale')})"


class Flat:
    """The improper uniform prior. It needs data that are neither separated nor collinear."""

    def __repr__(self) -> str:
        return "Flat()"


class Exponential:
    """An exponential prior on a group term's sd as written. Its mean is ``1 / rate``."""

    def __init__(self, rate: float = 1) -> None:
        self.rate = numbers("rate", rate, {}, positive=True, ndim=0)

    def __repr__(self) -> str:
        return f"Exponential({source(self.rate, None)})"


class HalfNormal:
    """A prior on a group term's sd as written: the positive half of ``Normal(0, scale)``."""

    def __init__(self, scale: float = 1) -> None:
        self.scale = numbers("scale", scale, {}, positive=True, ndim=0)

    def __repr__(self) -> str:
        return f"HalfNormal({source(self.scale, None)})"


class LKJ:
    """The prior of Lewandowski, Kurowicka and Joe on a group term's correlations.

    With `shape` 1 all correlation matrices are equally likely. A greater one favours weak ones.
    """

    def __init__(self, shape: float = 1) -> None:
        self.shape = numbers("shape", shape, {}, positive=True, ndim=0)

    def __repr__(self) -> str:
        return f"LKJ({source(self.shape, None)})"


def _shown(law: Normal | StudentT, argument: str) -> str:
    return source(getattr(law, argument), law.labels.get(argument))
