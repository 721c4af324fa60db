"""Times the way from a CSV file to the encoded table, and the encoding of one row. Each file has a fresh process.

python benchmarks/reading.py FOLDER [plain german mixed quoted]

The files, of about 400 MB each, are written to FOLDER unless they are there.
"""

import csv
import resource
import subprocess
import sys
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd

N_ROWS = 1_000_000


def write(name, path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(N_ROWS, 50 if name in ("plain", "german") else 30)).round(5)).add_prefix("x")
    if name in ("mixed", "quoted"):
        for n in range(10):
            table[f"word{n}"] = rng.choice([f"town {each}" for each in range(10 ** (1 + n % 3))], N_ROWS)
        seconds = pd.to_timedelta(rng.integers(10**8, size=N_ROWS), "s")
        table["stamp"] = pd.Timestamp("2020-01-01") + seconds
        table["day"] = table["stamp"].dt.strftime("%d/%m/%Y")
        table["price"] = [f"${each:,.2f}" for each in rng.uniform(0, 50_000, N_ROWS)]
        table["count"] = rng.integers(1000, size=N_ROWS)
        table.loc[::10, ["x0", "x1"]] = np.nan
    options = {"german": {"sep": ";", "decimal": ","}, "quoted": {"quoting": csv.QUOTE_NONNUMERIC}}.get(name, {})
    table.assign(y=rng.integers(2, size=N_ROWS)).to_csv(path, index=False, na_rep="NA", **options)


def measure(path):
    from automl_forest.cli.fitting.roles import Roles
    from automl_forest.cli.fitting.workflow import Training
    from automl_forest.cli.tables.dialect import Dialect
    from automl_forest.contract.registry import Registry
    from automl_forest.data.preparation import prepare

    registry, started = Registry(), time.perf_counter()
    training = Training.read(path, None, None, Dialect(), Roles(), None, registry)
    read = time.perf_counter()
    arranged = training.roles.arrange(training.frame, ["y"], True, None, 0)
    settings = {"classifies": True, "metric": None, "seed": 0, "choose_folds": lambda *_: (5, 5)}
    schema = prepare(arranged.X, arranged.y, registry=registry, **settings, **arranged.settings).schema
    prepared = time.perf_counter()
    row = arranged.X[:1]
    one_row = min(timeit.repeat(lambda: schema.encode(row), number=1, repeat=50))
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"{path.stem:8} {path.stat().st_size / 1e6:4.0f} MB  read {read - started:5.1f} s  "
        f"prepared {prepared - read:5.1f} s  {memory:.1f} GB  one row {1000 * one_row:.1f} ms"
    )


if __name__ == "__main__":
    given = Path(sys.argv[1])
    if given.is_file():
        measure(given)
    else:
        for name in sys.argv[2:] or ["plain", "german", "mixed", "quoted"]:
            if not (path := given / f"{name}.csv").exists():
                write(name, path)
            subprocess.run([sys.executable, __file__, path], check=True)
