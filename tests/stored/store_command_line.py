"""Stores models that the command line fitted on numbers and dates as spreadsheets show them, with their predictions.

Files that exist are never replaced. Run it when the format changes.
"""

import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).resolve().parent
rng = np.random.default_rng(0)
price, share, days = rng.uniform(-3000, 9000, 60), rng.uniform(0, 99, 60), rng.integers(4000, size=60)
dates = pd.Timestamp("1995-01-01") + pd.to_timedelta(days, "D")
english = pd.DataFrame(
    {
        "price": [f"${each:,.2f}" if each > 0 else f"({-each:,.2f})" for each in price],
        "share": [f"{each:.1f}%" for each in share],
        "count": [f"{each:,}" for each in rng.integers(90_000, size=60)],
        "day": dates.strftime("%m/%d/%y"),
        "zip": rng.choice(["01234", "00077", "10115"], 60),
        "y": [f"{each:.3f}" for each in price / 1000 + share / 10 + days / 500],
    }
)
german = english.map(lambda cell: cell.translate(str.maketrans(",.$", ".,€"))).assign(day=dates.strftime("%d.%m.%Y"))

for name, table, separator in (("english", english, ","), ("german", german, ";")):
    if not (rows := HERE / f"shown-{name}.csv").exists():
        table.to_csv(rows, sep=separator, index=False)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "recipe.json").write_text(json.dumps({"layers": [[{"learner": "linear"}]]}))
        for arguments in (
            ["fit", rows, "--target", "y", "--recipe", "recipe.json", "--out", "m"],
            ["predict", "m", rows],
        ):
            subprocess.run([sys.executable, "-m", "automl_forest", *arguments], cwd=folder, check=True)
        with zipfile.ZipFile(Path(folder, "m")) as archive:
            path = HERE / f"shown-{name}.format-{json.loads(archive.read('manifest.json'))['format']}.model"
        if not path.exists():
            path.write_bytes(Path(folder, "m").read_bytes())
            expected = pd.read_csv(Path(folder, "predictions.csv"))["prediction"].round(5).tolist()
            path.with_suffix(".json").write_text(json.dumps(expected))
