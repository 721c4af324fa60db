"""Names and targets that are easily taken for something else."""

import numpy as np
import pandas as pd
import pytest
from support import table

from automl_forest.cli.competition.submission import named_class


@pytest.mark.parametrize(
    ("column", "classes", "named"),
    [
        ("not_fraud", ["fraud", "legit"], 1),
        ("is_not_legit", ["fraud", "legit"], 0),
        ("churn", ["Churned", "Stayed"], 0),
        ("normal", ["fraud", "legit"], None),
    ],
)
def test_a_samples_column_may_negate_or_inflect_a_class(column, classes, named):
    assert named_class(column, classes, words_only=False) == named


def test_amounts_in_several_units_are_no_classes(command):
    amounts = [f"{100 + 20 * at}K" if at < 45 else f"{0.1 + 0.02 * at:.2f}M" for at in np.arange(200) % 80]
    pd.DataFrame({"x": np.arange(200) % 40, "y": amounts}).to_csv("train.csv", index=False)
    with pytest.raises(SystemExit, match="'y' needs a number"):
        command("fit", "train.csv", "--target", "y")


def test_two_outputs_cannot_share_a_file(command):
    for name in ("train.csv", "test.csv"):
        table()[0].to_csv(name)
    with pytest.raises(SystemExit, match="a file of their own"):
        command("compete", ".", "--out", "it.csv", "--save-model", "it.csv")
