"""One row is read by a quicker way than a batch, and must come out the same."""

import numpy as np
import pandas as pd
import pytest

from automl_forest.data.raw import as_raw
from automl_forest.data.schema import Schema

rng = np.random.default_rng(0)
N = 60
TABLE = pd.DataFrame(
    {
        "float": np.where(rng.random(N) < 0.2, np.nan, rng.normal(size=N)),
        "narrow": rng.normal(size=N).astype(np.float32),
        "far": 10**12 + rng.integers(100, size=N),
        "long": 2**60 + rng.integers(1000, size=N),
        "huge": rng.choice([1.0, 2.0, 1e20, 1e31, np.inf], N),
        "flag": rng.random(N) < 0.5,
        "nullable": pd.array(rng.choice([1, 2, None], N), "Int64"),
        "word": rng.choice(["a", " a", "B", "true", "1", "", None], N),
        "code": rng.integers(4, size=N),
        "band": pd.Categorical(rng.choice([1.0, 2.5, np.nan], N)),
        "price": rng.choice(["$1", "$2.50", "$1,000"], N),
    }
)


@pytest.mark.parametrize("name", TABLE)
@pytest.mark.parametrize("other", ["narrow", "code"])
def test_a_row_alone_is_read_as_in_a_batch(name, other):
    X = TABLE[[name]].assign(other=TABLE[other])
    schema = Schema.learn(X, columns={"code": "category"} if name == "code" else None)
    expected = schema.encode(X).values
    for form in (lambda row: row, lambda row: row.iloc[:, ::-1], lambda row: row.to_dict("records")):
        np.testing.assert_array_equal(
            [schema.encode(as_raw(form(X[at : at + 1]))).values[0] for at in range(12)], expected[:12]
        )
