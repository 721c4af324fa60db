import bz2
import gzip
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from automl_forest.cli.tables import delimited, parquet
from automl_forest.cli.tables.dialect import Dialect
from automl_forest.cli.tables.reading import TableFile, read_table
from automl_forest.contract.errors import AutoForestError
from automl_forest.data.schema import Schema

CLEAN = "id,price,town\n007,1200.5,Zürich\n008,-3,None\n009,,NA\n"
ROWS = [["007", "1200.5", "Zürich"], ["008", "-3", "None"], ["009", "", "NA"]]


@pytest.fixture
def file(tmp_path):
    def file(content, name="it.csv", keeps_empty_rows=False, **dialect):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return TableFile(tmp_path / name, Dialect(**dialect), keeps_empty_rows)

    return file


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 500)
    monkeypatch.setattr(delimited, "HEAD_CHARACTERS", 100)


def rows(frame):
    return frame.astype(object).where(frame.notna(), "").to_numpy().tolist()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.strip(),
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16")),
        *(CLEAN.replace("\n", ending) for ending in ("\r\n", "\r", "\n\n", "\n,,\n", "\n  \n", ",\n")),
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", ", ")),
        *(title + CLEAN for title in ("Prices\n", "Prices,,\n,,\n", "# made, by hand\n\n", "sep=,\n", "Key,Values,\n")),
        *(CLEAN + end for end in ("Total,1197.5,\n", "Source: a survey\n", "* in euros,,\n", "\x1a", ",,\n,,\n")),
        CLEAN + ",,\nTotal,1197.5,\nAll rights reserved\n",
        CLEAN.replace("town\n", "town,\n"),
        CLEAN.replace("\n", ",\n").replace("town,", "town"),
        CLEAN.replace("008", "id,price,town\n008"),
        CLEAN.replace("008", "Second quarter\n008"),
        CLEAN.replace(",Zürich", ',  "Zürich" '),
        f"```csv\n{CLEAN}```\n",
    ],
)
def test_a_file_as_people_save_it(file, content):
    frame = file(content).read()
    assert list(frame.columns) == ["id", "price", "town"] and rows(frame) == ROWS


def test_what_is_skipped_is_told(file):
    table = file(f"Prices\n{CLEAN},,\nid,price,town\nTotal,1197.5,\nSource: a survey\n")
    table.read()
    assert sorted(table.notes) == [
        "it.csv: Skipped 1 empty row(s).",
        "it.csv: Skipped 1 line(s) above the header: 'Prices'.",
        "it.csv: Skipped 1 line(s) of notes: 'Source: a survey'.",
        "it.csv: Skipped 1 repeated header(s): 'id'.",
        "it.csv: Skipped 1 row of totals: 'Total'.",
    ]


@pytest.mark.parametrize("last", ["Total,4,x", "total,900,", "Total,5,x", "Sum,,"])
def test_a_row_that_is_only_named_total_is_kept(file, last):
    assert len(file(f"brand,price,kind\nShell,2,x\nEsso,3,y\n{last}\n").read()) == 3


def test_totals_cover_the_whole_file_and_not_its_last_chunk(file, small_blocks):
    body = "name;price\n" + "".join(f"n{n};{n},5\n" for n in range(300))
    assert len(file(f"{body}Total;45.000,0\n").read()) == 300
    assert len(file(f"{body}Total;46.000,0\n").read()) == 301


def test_a_row_of_gaps_among_others_can_be_data(file, small_blocks):
    assert rows(file("a,b\n1,x\n,\n\n2,y\n,\n", keeps_empty_rows=True).read()) == [["1", "x"], ["", ""], ["2", "y"]]
    assert rows(file('a\n1\n\n""\n2\n', keeps_empty_rows=True).read()) == [["1"], [""], [""], ["2"]]
    assert len(file("a,b\n1,x\n" + ",\n" * 900 + "2,y\n" + ",\n" * 900, keeps_empty_rows=True).read()) == 902


def test_valid_utf8_is_utf8(file):
    text = "n,price\n" + "".join(f"{n},{'5 €' if n % 20 == 0 else 'free'}\n" for n in range(400))
    assert set(file(text).read()["price"]) == {"5 €", "free"}


def test_another_encoding_is_refused_until_it_is_named(file, small_blocks):
    content = ("n,town\n" + "1,Bern\n" * 5_000 + "2,Zürich\n").encode("cp1252")
    with pytest.raises(AutoForestError, match=r"not UTF-8 text \(near .*2,Z.rich.*--encoding"):
        file(content).read()
    assert file(content, encoding="cp1252").read()["town"].iloc[-1] == "Zürich"
    with pytest.raises(AutoForestError, match="--encoding"):
        file("a,b\n1,2\n".encode("utf-16-le")).read()


@pytest.mark.parametrize("separator", ["\t", ","])
@pytest.mark.parametrize(
    ("first", "second"), [('"open', '"again'), ('"', '"'), ('"open', '5"'), ('"Best" film', 'a "b" c'), ('"open', "x")]
)
def test_stray_quotes_lose_no_row_and_no_character(file, separator, first, second):
    cells = [[str(n), {100: first, 500: second}.get(n, "plain"), "z"] for n in range(1000)]
    assert rows(file("\n".join(map(separator.join, [["n", "text", "end"], *cells]))).read()) == cells


def test_backslashes_escape_only_where_they_must(file):
    frame = file('n,text\n1,"say \\"hi\\", twice"\n2,C:\\new\n3,"D:\\new, old"\n4,"E:\\"\n5,"a ""b"""\n').read()
    assert frame["text"].tolist() == ['say "hi", twice', "C:\\new", "D:\\new, old", "E:\\", 'a "b"']


def test_a_file_without_a_header(file):
    for content in ("5.1,3.5,0\n4.9,3.0,1\n", "5.1,3.5,iris\n4.9,3.0,iris\n"):
        with pytest.raises(AutoForestError, match=r"looks like data.*--header 0"):
            file(content).read()
        frame = file(content, header=0).read()
        assert list(frame.columns) == ["1", "2", "3"] and len(frame) == 2
    assert list(file("2019,2020\n1,2\n", header=1).read().columns) == ["2019", "2020"]
    assert list(file("a,b\nc,d\n1,2\n", header=2).read().columns) == ["c", "d"]
    for names in ("0,1,2", "2019,2020,land", ",0,1"):
        assert len(file(f"{names}\n4,5,6\n7,8,9\n").read()) == 2


def test_the_separator_can_be_named(file):
    assert rows(file("a b\n1 2\n", separator=" ").read()) == [["1", "2"]]
    assert rows(file("a\n1,5\n2,5\n", separator=";").read()) == [["1,5"], ["2,5"]]


def test_one_column(file):
    assert rows(file("review\ngood\nbad, sadly\nfine\n").read()) == [["good"], ["bad, sadly"], ["fine"]]
    table = file('price\n"1,034"\n"2,500"\n')
    assert rows(table.read()) == [["1,034"], ["2,500"]] and table.separator == ","


def test_other_containers(tmp_path):
    expected = pd.DataFrame(ROWS, columns=["id", "price", "town"])
    packers = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": pa.Codec("zstd").compress}
    for suffix, pack in packers.items():
        (tmp_path / f"it.csv.{suffix}").write_bytes(pack(CLEAN.encode()))
    with zipfile.ZipFile(tmp_path / "it.csv.zip", "w") as archive:
        archive.writestr("__MACOSX/._it.csv", "")
        archive.writestr("it.csv", CLEAN)
    expected.to_excel(tmp_path / "it.xlsx", index=False, startrow=2, startcol=1)
    expected.to_parquet(tmp_path / "it.parquet")
    for path in tmp_path.iterdir():
        assert rows(read_table(path)) == ROWS, path.name


def test_a_zip_of_several_files_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "it.zip", "w") as archive:
        archive.writestr("train.csv", CLEAN)
        archive.writestr("test.csv", CLEAN)
    with pytest.raises(AutoForestError, match=r"2 files \('train.csv', 'test.csv'\)"):
        read_table(tmp_path / "it.zip")


def test_the_numbers_of_a_sheet_have_no_spelling(tmp_path):
    pd.DataFrame({"typed": [1.234, 2.345], "text": ["1,5", "2,5"]}).to_excel(tmp_path / "it.xlsx", index=False)
    frame = read_table(tmp_path / "it.xlsx")
    np.testing.assert_allclose(Schema.learn(frame).encode(frame).values, [[1.234, 1.5], [2.345, 2.5]])


@pytest.mark.parametrize("ids", [range(5, 35, 2), [2**62 + n * n for n in range(15)], list("abcdefghijklmno")])
def test_a_named_index_of_a_parquet_file_is_a_column(tmp_path, monkeypatch, ids):
    monkeypatch.setattr(parquet, "CHUNK_ROWS", 7)
    pd.DataFrame({"x": np.arange(15.0)}, pd.Index(ids, name="id")).to_parquet(tmp_path / "it.parquet")
    assert pd.concat(TableFile(tmp_path / "it.parquet").chunks())["id"].tolist() == list(ids)
    pd.DataFrame({"x": np.arange(15.0)}, ids).to_parquet(tmp_path / "it.parquet")
    assert list(read_table(tmp_path / "it.parquet").columns) == ["x"]


def test_the_types_of_a_parquet_file_are_read_as_in_its_frame(tmp_path):
    frame = pd.DataFrame(
        {
            "month": pd.period_range("2021-01", periods=4, freq="M"),
            "took": pd.to_timedelta([1, 2, None, 4], "h"),
            "when": pd.date_range("2021-01-01", periods=4, freq="7h", tz="Asia/Tokyo"),
            "grade": pd.Categorical([3, 1, 3, None]),
            "flag": pd.array([True, None, False, True]),
        }
    )
    frame.to_parquet(tmp_path / "it.parquet")
    schema = Schema.learn(frame)
    np.testing.assert_array_equal(
        schema.encode(read_table(tmp_path / "it.parquet")).values, schema.encode(frame).values
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("a,b\n", "no rows"),
        ("a,a\n1,2\n", "twice: 'a'"),
        ("a,b\n1,2\n3,4\n5,6,7\n8,9\n", "line 4 has 3 cell.*5,6,7"),
        ("a,b,c\n1,2,3\n3,4,5\n5,6\n8,9,1\n", "line 4 has 2 cell"),
        ("a,b,c\n1,2,x y\n3,4,z\nNew York;6;7\n8,9,1\n", "line 4 has 1 cell"),
        ("a,b\n1,2\n3,4\n77\n", "line 4 has 1 cell"),
        pytest.param("a,b\n" + "Bern,1\nUlm,2\nNew York\n" * 99, "has 1 cell.*'New York'", id="many short lines"),
        (b"PK\x03\x04\x00\x00\x08\x01", "not a text"),
    ],
)
def test_what_cannot_be_read_is_named(file, content, message):
    with pytest.raises(AutoForestError, match=message):
        file(content).read()


def test_a_long_cell_is_read_and_the_limits_are_stated(file):
    for size in (100_000, 1_500_000):
        assert len(file("n,text\n" + "1,a\n" * 4 + f'2,"{"b " * size}"\n').read()["text"].iloc[-1]) == 2 * size - 1
    for start in ("", "n,text\n" + "1,a\n" * 300):
        with pytest.raises(AutoForestError, match="a line may have 10,000,000 characters"):
            file(start + "b" * 30_000_000).read()
    with pytest.raises(AutoForestError, match="100,000 columns, not 100,001"):
        file(",".join(f"c{n}" for n in range(100_001)) + "\n" + "1," * 100_000 + "1\n").read()


def test_chunks_add_up_to_the_file(file, small_blocks):
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=900), "word": ["é", 'two\n"lines"', "a,b"] * 300})
    table = file(frame.to_csv(index=False))
    assert len(list(table.chunks())) > 5
    assert rows(table.read()) == rows(frame.astype(str))
