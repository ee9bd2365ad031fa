"""Fill a template and write the page."""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import cache

import jinja2

import bayeslogit
from bayeslogit.errors import listed
from bayeslogit.io.atomic import atomic_path
from bayeslogit.reporting import numbers

_FILTERS = ("chance", "count", "end", "fixed", "number", "percent", "power", "ratio", "short")


def render(package: str, template: str, /, **values: object) -> str:
    """A template of `package`, which may build on the shared ones, filled in."""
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
    environment.filters.update({name: getattr(numbers, name) for name in _FILTERS}, listed=listed)
    environment.globals.update(version=bayeslogit.__version__, places=numbers.places)
    return environment
