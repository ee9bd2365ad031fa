"""Every example in the README and the manual runs, page by page, in a scratch folder."""

import contextlib
import os
import re
import runpy
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SET_UP = ("make ", "pip install")  # CI has already done these


def script(page):
    """The page's examples as one Python program, shell blocks included."""
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S):
        if language == "python":
            yield code
        elif language in ("sh", "bash") and not code.startswith(SET_UP):
            yield f"__import__('subprocess').run(['bash', '-ec', {code!r}], check=True)"


@pytest.mark.parametrize("page", [p for p in PAGES if any(script(p))], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [sys.executable, "-c", "\n".join(script(page))]
    with (tmp_path / "output").open("w") as output:
        options = {"stdout": output, "stderr": output, "start_new_session": True}
        process = subprocess.Popen(
            command, cwd=tmp_path, env=os.environ | {"PATH": path}, **options
        )
    try:
        assert process.wait(timeout=240) == 0, (tmp_path / "output").read_text()
    finally:  # an example may have left a cluster running
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_within_the_project_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`|\$.*?\$", "", page.read_text(), flags=re.S)
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", prose):
        target = page.parent / file if file else page
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def test_the_readmes_study_is_what_a_run_gives():
    figures = runpy.run_path(str(ROOT / "examples" / "figures.py"))
    table = figures["study_table"](figures["study_fits"]())
    readme = PAGES[0].read_text()
    for name, found in table.iterrows():
        shown = re.search(rf"^\| {re.escape(name)} \|(.*)\|", readme, re.M)[1].split("|")
        # Another processor may give other draws: allow four standard errors of the difference.
        allowed = [0.0005] * 3 if "IRLS" in name else [0.034, 0.045, 0.006]
        assert (abs(found - list(map(float, shown))) <= allowed).all()
