"""Two short articles that teach the method. They use the library as any user would."""

import os
from pathlib import Path

import bayeslogit as bl


def run(out: str | os.PathLike[str], seed: int) -> list[Path]:
    """Run both studies and write their pages, with an index, to the folder `out`.

    Parameters
    ----------
    out
        The folder, which is made if it is missing.
    seed
        The same seed gives the same pages.

    Returns
    -------
    list of Path
        The index, the posterior study and the classifier study.
    """
    from bayeslogit.reporting.pages import write_page
    from bayeslogit.studies import classifiers, posterior

    try:
        Path(out).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise bl.DataError(
            f"Cannot make the folder {out}: {error.strerror}. Choose another."
        ) from None
    studies = {"posterior": posterior.study(seed), "classifiers": classifiers.study(seed)}
    pages = {"index": studies, **studies}
    return [
        write_page(Path(out, f"{name}.html"), __name__, f"{name}.html", seed=seed, **values)
        for name, values in pages.items()
    ]
