import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest

from automl_forest.cli.tables import reading
from automl_forest.cli.tables.reading import read_table
from automl_forest.cli.tables.roles import labels
from automl_forest.cli.tables.writing import write_table
from automl_forest.contract.errors import AutoForestError
from automl_forest.data.schema import Schema

CLEAN = "id,price,town\n007,1200.5,Zürich\n008,-3,None\n009,,NA\n"
ROWS = [["007", "1200.5", "Zürich"], ["008", "-3", "None"], ["009", "", "NA"]]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        *(CLEAN.replace("\n", ending).encode() for ending in ("\r\n", "\r", "\n\n", "\n,,\n", "\n  \n")),
        *(CLEAN.replace(",", delimiter).encode() for delimiter in (";", "\t", "|", ", ")),
        *((title + CLEAN).encode() for title in ("Prices\n", "Prices,,\n,,\n", "# made by hand\n\n", "sep=,\n")),
        CLEAN.replace(",", ";").replace("1200.5", "1.200,5").encode(),
        CLEAN.replace("1200.5", '"$1,200.5"').replace("-3", "(3)").encode(),
        CLEAN.replace("008", "id,price,town\n008").encode(),
        CLEAN.strip().encode(),
        (CLEAN + "Total,1197.5,\n").encode(),
    ],
)
def test_a_file_as_people_save_it(tmp_path, content):
    (path := tmp_path / "it.csv").write_bytes(content)
    frame = read_table(path)
    assert list(frame.columns) == ["id", "price", "town"]
    assert frame.fillna("").to_numpy().tolist() == ROWS


def test_a_row_that_is_only_named_total_is_kept(tmp_path):
    (path := tmp_path / "it.csv").write_text("brand,price\nShell,2\nEsso,3\nTotal,4\n")
    assert len(read_table(path)) == 3


def test_cells_that_look_alike_are_read_alike():
    clean = pd.DataFrame({"town": ["K\u00f6ln", "New York"], "size": ["12.5", ""]})
    typed = pd.DataFrame({"town": ["Ko\u0308ln", "New\u00a0York"], "size": ["\uff11\uff12\uff0e\uff15", "#DIV/0!"]})
    schema = Schema.learn(clean)
    np.testing.assert_array_equal(schema.encode(typed).values, schema.encode(clean).values)


def test_other_containers(tmp_path):
    expected = pd.DataFrame(ROWS, columns=["id", "price", "town"])
    (tmp_path / "it.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    with zipfile.ZipFile(tmp_path / "it.csv.zip", "w") as file:
        file.writestr("it.csv", CLEAN)
    expected.to_excel(tmp_path / "it.xlsx", index=False, startrow=2)
    expected.to_parquet(tmp_path / "it.parquet")
    for path in tmp_path.iterdir():
        assert read_table(path).fillna("").to_numpy().tolist() == ROWS, path.name


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("a,b\n", "no rows"),
        ("a,a\n1,2\n", "twice: 'a'"),
        ("a;b\n1,234;x\n2,345;y\n", "decimals or thousands"),
        ("a,b\n1,2\n3,4\n5,6,7\n8,9\n", "5,6,7"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, content, message):
    (path := tmp_path / "it.csv").write_text(content)
    with pytest.raises(AutoForestError, match=message):
        read_table(path)


def test_chunks_add_up_to_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "BLOCK_BYTES", 2_000)
    monkeypatch.setattr(reading, "HEAD_BYTES", 1_001)
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=900), "word": ["é", 'two\n"lines"', "a,b"] * 300})
    frame.to_csv(path := tmp_path / "it.csv", index=False)
    assert len(list(reading.read_chunks(path))) > 5
    schema = Schema.learn(frame)
    np.testing.assert_array_equal(schema.encode(read_table(path)).values, schema.encode(frame).values)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (["1", "0", "1.0"], [1, 0, 1]),
        (["01", "1"], ["01", "1"]),
        (["None", "Mild", "NA"], ["None", "Mild", "NA"]),
        (["yes", "yes", "yes", "YES", "no"], ["yes", "yes", "yes", "yes", "no"]),
    ],
)
def test_labels_from_text(written, read):
    assert labels(pd.Series(written, dtype="string")).tolist() == read


@pytest.mark.parametrize("name", ["it.csv", "it.tsv", "it.csv.gz"])
def test_written_text_stays_text(tmp_path, name):
    chunk = pd.DataFrame({"=name": ["=1+1", "-5", "plain"], "x": [-1, 2, 3]})
    write_table([chunk, chunk], tmp_path / name)
    assert (
        pd.read_csv(tmp_path / name, sep="\t" if "tsv" in name else ",")["'=name"].tolist()
        == ["'=1+1", "-5", "plain"] * 2
    )
