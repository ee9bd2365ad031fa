"""Fill a template and write the page."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import jinja2

import bayeslogit
from bayeslogit.errors import listed
from bayeslogit.io.atomic import atomic_path
from bayeslogit.reporting import numbers

_FILTERS = (
    numbers.chance,
    numbers.count,
    numbers.end,
    numbers.fixed,
    numbers.number,
    numbers.percent,
    numbers.power,
    numbers.ratio,
    numbers.short,
    listed,
)


def write_page(
    path: str | os.PathLike[str], package: str, template: str, /, **values: object
) -> Path:
    """Write a template of `package`, which may build on the shared ones, as one whole file."""
    write_pages({os.fspath(path): render(package, template, **values)})
    return Path(path)


def render(package: str, template: str, /, **values: object) -> str:
    """A template of `package`, filled in."""
    return _environment(package).get_template(template).render(values) + "\n"


def write_pages(pages: Mapping[str, str]) -> None:
    """Write pages that belong together. None replaces an earlier one until all are on the disk."""
    with ExitStack() as stack:
        for path, html in pages.items():
            # A command that is shown may name a file whose name is not text.
            stack.enter_context(atomic_path(path)).write_bytes(html.encode(errors="replace"))


@cache
def _environment(package: str) -> jinja2.Environment:
    loaders = [jinja2.PackageLoader(name) for name in (package, "bayeslogit.reporting")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters.update({function.__name__: function for function in _FILTERS})
    environment.globals.update(version=bayeslogit.__version__, places=numbers.places)
    return environment
