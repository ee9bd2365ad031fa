import os

import pytest
from hypothesis import settings

os.environ.setdefault("MPLBACKEND", "agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the statistical tests at full size")


@pytest.fixture(scope="session")
def effort(request):
    """The factor by which `make validate` enlarges a statistical test."""
    return 10 if request.config.getoption("--long") else 1
