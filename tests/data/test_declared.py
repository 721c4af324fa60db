from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from support import classifier, table

from automl_forest import AutoForestError, Column, ColumnKind, hookimpl, load

X, value, label = table()


def kinds(model):
    return {column.name: str(column).partition(":")[0] for column in model.result_.schema.columns}


def test_the_user_overrules_every_guess(tmp_path):
    n = np.arange(len(X))
    frame = X.assign(zip=10_000 + n % 7, id=n, code=[f"{each % 5:03}" for each in n], word="w" + X["kind"], day="x")
    frame["day"] = np.where(n % 2, "2020-01-31", np.where(n % 4, "2020-03-02", "soon"))
    columns = {"ZIP": "category", "id": "number", "code": "number", "word": "text", "day": "date", "b": "ignore"}
    model = clone(classifier(learners="linear", columns=columns)).fit(frame, label)
    expected = {"zip": "category", "id": "number", "code": "number", "word": "text", "day": "date", "b": "left out"}
    assert expected.items() <= kinds(model).items()
    assert {"Left out (as asked): 'b'.", "Read as gaps: 50 in 'day' ('soon')."} <= set(model.notes_)
    model.save(tmp_path / "m")
    assert load(tmp_path / "m").columns == columns
    np.testing.assert_array_equal(
        load(tmp_path / "m").predict_proba(frame.drop(columns="b")), model.predict_proba(frame)
    )


def test_the_columns_of_an_array_are_declared_by_position():
    array = np.column_stack([X["a"], np.arange(len(X)) % 4])
    model = classifier(learners="linear", columns={1: "category"}).fit(array, label)
    assert kinds(model) == {"0": "number", "1": "category"} and model.score(array, label) > 0.75


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"c": "number"}, "no column 'c'"),
        ({"a": "numeric"}, "'a' cannot be read as 'numeric'; there are 'number'"),
        ({"kind": "number"}, "'kind' cannot be read as number: it holds"),
        ({"kind": "date"}, "'kind' cannot be read as date"),
        (["a"], "maps names to kinds"),
    ],
)
def test_a_wrong_declaration_is_named(columns, message):
    with pytest.raises(AutoForestError, match=message):
        classifier(columns=columns).fit(X, label)


@dataclass
class Size(Column):
    unit: str

    @classmethod
    def learn(cls, cells, declared=False):
        return cls(cells.name, "x") if declared or all("x" in key and len(key) > 2 for key in cells.keys[:-1]) else None

    @property
    def features(self):
        return [f"{self.name} (width)", f"{self.name} (height)"]

    def encode(self, cells):
        return np.array([key.split(self.unit) if key else [np.nan] * 2 for key in cells.keys], float)[cells.codes].T


class Sizes:
    @hookimpl
    def column_kinds(self):
        return [ColumnKind("size", Size)]


@pytest.mark.parametrize("columns", [None, {"box": "size"}])
def test_a_plugin_adds_a_kind(tmp_path, columns):
    boxes = pd.DataFrame({"box": [f"{a:.3f}x{b:.3f}" for a, b in zip(value, X["a"])], "kind": X["kind"]})
    model = classifier(learners="linear", plugins=[Sizes], columns=columns).fit(boxes[:150], label[:150])
    assert kinds(model) == {"box": "size", "kind": "category"} and model.score(boxes[150:], label[150:]) > 0.9
    model.save(tmp_path / "m")
    np.testing.assert_array_equal(
        load(tmp_path / "m", plugins=[Sizes]).predict_proba(boxes), model.predict_proba(boxes)
    )
    with pytest.raises(AutoForestError, match=r"size', which no installed plugin provides"):
        load(tmp_path / "m")
