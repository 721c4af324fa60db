"""A first benchmark, on tables that come with scikit-learn: a search beside FLAML's, with the same time.

pip install . flaml && python benchmarks/beside_flaml.py [SECONDS]

The tables are small, so this shows how the figures are made, and is too noisy to rank the two.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.model_selection import train_test_split

TABLES = {
    "breast_cancer": (load_breast_cancer, "binary"),
    "digits": (load_digits, "multiclass"),
    "diabetes": (load_diabetes, "regression"),
}


def write_tables(folder):
    folder.mkdir()
    for name, (load, _) in TABLES.items():
        train, test = train_test_split(load(as_frame=True).frame, test_size=0.3, random_state=0)
        train.to_parquet(folder / f"{name}.train.parquet", index=False)
        test.to_parquet(folder / f"{name}.test.parquet", index=False)
    index = {name: {"task": task, "scored": True} for name, (_, task) in TABLES.items()}
    (folder / "index.json").write_text(json.dumps(index))


if __name__ == "__main__":
    seconds = int(sys.argv[1]) if sys.argv[1:] else 15
    with tempfile.TemporaryDirectory() as data:
        write_tables(Path(data) / "tabular")
        search = [sys.executable, Path(__file__).with_name("search.py"), data, Path(data) / "results.jsonl"]
        subprocess.run([*search, "--run", f"flaml:{seconds}", f"ours:{seconds}"], check=True)
