"""Exact draws from Parquet files, on two worker processes that are limited to 1 GB each."""

import resource
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import bayeslogit as bl
from bayeslogit.core.rows.parts import OnDask
from benchmarks.timing import duration, figure, header, row, timed

FILE_ROWS = 500_000
COEF = np.linspace(-0.5, 0.5, 10)


def write(path, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.standard_normal((FILE_ROWS, 9))).add_prefix("x")
    y = rng.logistic(size=FILE_ROWS) < COEF[0] + frame @ COEF[1:]
    frame.assign(y=y).to_parquet(path, use_dictionary=False)


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def main():
    passes, collect = [], OnDask.collect
    OnDask.collect = lambda *arguments: passes.append(1) or collect(*arguments)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    header(
        "rows", "time", "per million rows", "passes", "accepted", "worker's peak", "client's peak"
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=2, memory_limit="1GB", **options) as cluster,
        Client(cluster) as client,
    ):
        written = 0
        for rows in (1_000_000, 5_000_000, 15_000_000, 50_000_000):
            files = range(written, written := rows // FILE_ROWS)
            client.gather(
                client.map(write, [Path(folder, f"{k:04}.parquet") for k in files], files)
            )
            passes.clear()
            took, fit = timed(lambda: bl.Model("y ~ .", bl.read_table(folder)).fit(seed=1))
            assert fit.exact
            assert (abs(fit.draws.mean() - COEF) < 5 * fit.draws.std()).all()
            if rows > 1_000_000:  # the first run pays for the workers' imports
                peaks = max(client.run(peak_megabytes).values()), peak_megabytes()
                times = duration(took), duration(took / rows * 1e6)
                sizes = (f"{figure(peak)} MB" for peak in peaks)
                row(f"{rows:,}", *times, len(passes), f"{fit.acceptance_rate:.0%}", *sizes)
