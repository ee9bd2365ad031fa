import shlex

import numpy as np
import pandas as pd
import pytest

from bayeslogit.cli import main


@pytest.fixture(autouse=True)
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(1)
    x, g, n = rng.normal(size=80).round(2), rng.choice(["a", "b", "7"], 80), rng.integers(1, 4, 80)
    frame = pd.DataFrame({"y": rng.binomial(1, 1 / (1 + np.exp(-x))), "x": x, "g": g, "n": n})
    frame.to_csv("t.csv", index=False)
    return frame


@pytest.fixture
def run(capfd):
    def run(line, status=0):
        found = main(shlex.split(line))
        printed = capfd.readouterr()
        assert found == status, printed.err
        return printed

    return run
