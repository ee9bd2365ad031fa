"""Two short articles that teach the method. They use the library as any user would."""

import os
from pathlib import Path

import bayeslogit as bl
from bayeslogit.core.progress import progress
from bayeslogit.io.atomic import writable


@progress("The study")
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
    from bayeslogit.reporting.pages import render, write_pages
    from bayeslogit.studies import classifiers, posterior

    folder = Path(out).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise bl.DataError(
            f"Cannot make the folder {out}: {str(error.strerror).lower()}. Choose another."
        ) from None
    paths = {name: folder / f"{name}.html" for name in ("index", "posterior", "classifiers")}
    for path in paths.values():
        writable(path)  # before the long work
    studies = {"posterior": posterior.study(seed), "classifiers": classifiers.study(seed)}
    write_pages(
        {
            str(paths[name]): render(__name__, f"{name}.html", seed=seed, **values)
            for name, values in {"index": studies, **studies}.items()
        }
    )
    return list(paths.values())
