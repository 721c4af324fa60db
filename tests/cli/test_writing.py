import pandas as pd
import pytest

from automl_forest.cli.tables.reading import read_table
from automl_forest.cli.tables.writing import write_table
from automl_forest.contract.errors import AutoForestError

RUN = ["=1+1", "=A1", "@SUM(A1:A2)", "+cmd|' /C calc'!A0", "-2+3+cmd|x!A0", '-HYPERLINK("x")', "+1+1", " =1"]
NOT_RUN = ["-5", "-Ab0", "+49 170 123 456", "+1 (555) 123-4567", "@handle", "-", "=", "plain"]


def test_only_what_a_spreadsheet_would_run_is_guarded(tmp_path):
    chunk = pd.DataFrame({"=name": RUN + NOT_RUN, "x": -1})
    assert write_table([chunk, chunk], tmp_path / "it.csv") == 2 * len(RUN) + 1
    assert pd.read_csv(tmp_path / "it.csv")["'=name"].tolist() == [*(f"'{each}" for each in RUN), *NOT_RUN] * 2


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("p.csv", b"a,b"),
        ("p.TSV", b"a\tb"),
        ("p.pq", b"PAR1"),
        ("p.parquet", b"PAR1"),
        ("p.csv.gz", b"\x1f\x8b"),
        ("p.tsv.bz2", b"BZh"),
        ("p.csv.xz", b"\xfd7zXZ"),
        ("p.csv.zip", b"PK"),
        ("p.csv.zst", b"\x28\xb5\x2f\xfd"),
    ],
)
def test_a_file_is_what_its_name_says(tmp_path, name, start):
    chunk = pd.DataFrame({"a": ["x", "y"], "b": ["u", "v"]})
    write_table([chunk, chunk], tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)
    assert read_table(tmp_path / name)["b"].tolist() == ["u", "v"] * 2


@pytest.mark.parametrize("name", ["p.xlsx", "p.json", "p.feather", "p.parquet.gz", "p.tar.gz"])
def test_other_formats_are_refused(tmp_path, name):
    with pytest.raises(AutoForestError, match=r"name it \.csv"):
        write_table([pd.DataFrame({"a": [1]})], tmp_path / name)
    assert not list(tmp_path.iterdir())
