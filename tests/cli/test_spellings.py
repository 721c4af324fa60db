"""A table means the same in any spelling, as a file or as a frame, whole or a row at a time."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import regressor

from automl_forest import load
from automl_forest.cli.tables import delimited

RECIPE = {"layers": [[{"learner": "linear"}]]}
TOWNS = ["Zürich", "St. John's", "Paris, TX", 'The "Rock"', "total"]
DATES = ["%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M %p", "%d/%m/%y %H:%M", "%b %d, %Y %H:%M"]


def generate(rng, n):
    """Typed columns, with gaps, and a target that depends on all of them."""
    table = pd.DataFrame(
        {
            "unit price": rng.normal(0, 3000, n).round(2),
            "count": rng.integers(100_000, size=n),
            "town": rng.choice(TOWNS, n),
            "zip": rng.choice(["01067", "00501", "20095"], n),
            "seen": pd.Timestamp("1998-01-01") + pd.to_timedelta(rng.integers(3 * 10**6, size=n), "min"),
            "member": rng.random(n) < 0.5,
        }
    )
    effects = [table["unit price"] / 3000, table["count"] / 3e4, table["town"] == "total", table["zip"] == "00501"]
    y = sum(effects, table["seen"].dt.hour / 10 + table["member"] + rng.normal(0, 0.1, n))
    for name in ("unit price", "town", "seen"):
        table[name] = table[name].mask(rng.random(n) < 0.1)
    return table.assign(y=y.round(2))


def spell(table, rng):
    """The table as text, in one of many styles."""

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    marks = pick(("", "."), (",", "."), ("'", "."), ("", ","), (".", ","), ("\u00a0", ","))
    marks = str.maketrans(dict(zip(",.", marks)))
    money, negative = pick("{}", "${}", "{} €"), pick("-{}", "({})", "\u2212{}")
    gap, date, case = pick("", "NA", "n/a", "#N/A"), pick(*DATES), pick(str, str.upper, " {} ".format)
    truth = pick(("False", "True"), ("FALSE", "TRUE"), ("0", "1"))

    def number(value, digits, form="{}"):
        text = form.format(f"{abs(value):,.{digits}f}".translate(marks))
        return negative.format(text) if value < 0 else text

    styles = {
        "unit price": lambda value: number(value, 2, money),
        "count": lambda value: number(value, 0),
        "town": case,
        "zip": str,
        "seen": lambda value: value.strftime(date),
        "member": lambda value: truth[value],
        "y": lambda value: number(value, 2),
    }
    text = {
        name: table[name].map(styles[name], na_action="ignore").fillna("" if name == "town" else gap) for name in table
    }
    return pd.DataFrame(text).rename(columns=pick(str, str.title, lambda name: name.replace(" ", "_")))


def save(text, rng, stem):
    """The name of a file with this text, and with what people put around it."""
    suffix = rng.choice(["csv", "csv", "csv", "csv.gz", "parquet"])
    if suffix == "parquet":
        text.to_parquet(f"{stem}.parquet")
        return f"{stem}.parquet"
    text.to_csv(
        f"{stem}.{suffix}",
        index=False,
        sep=str(rng.choice(list(",;\t|"))),
        encoding=str(rng.choice(["utf-8", "utf-8-sig"])),
        lineterminator=str(rng.choice(["\n", "\r\n"])),
        quoting=int(rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
    )
    if suffix == "csv" and rng.random() < 0.5:
        path = Path(f"{stem}.csv")
        path.write_text(f"Sales by town\n\n{path.read_text('utf-8-sig')}\nSource: our own\n", "utf-16")
    return f"{stem}.{suffix}"


@pytest.mark.parametrize("seed", range(24))
def test_every_spelling_gives_the_same_predictions(seed, command, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 5_000)
    rng = np.random.default_rng(seed)
    train, test = generate(rng, rng.choice([120, 400])), generate(rng, 90).drop(columns="y")
    expected = regressor(learners=None, recipe=RECIPE).fit(train.drop(columns="y"), train["y"]).predict(test)

    Path("recipe.json").write_text(json.dumps(RECIPE))
    command("fit", save(spell(train, rng), rng, "train"), "--target", "y", "--recipe", "recipe.json", "--out", "m")
    style = rng.integers(1000)
    text = spell(train, np.random.default_rng(style))
    from_frame = regressor(learners=None, recipe=RECIPE).fit(text.iloc[:, :-1], text.iloc[:, -1])
    from_frame.save("n")

    # A model knows one currency, so the rows to predict show none.
    other = spell(test, rng).replace(r"\$| €", "", regex=True)
    for name in "mn":
        model = load(name)
        assert len(model.oof_prediction_) == len(train)
        command("predict", name, save(other, rng, "test"))
        for predicted in (pd.read_csv("predictions.csv")["prediction"], model.predict(other), model.predict(test)):
            np.testing.assert_allclose(predicted, expected, atol=1e-3)
    alike = spell(test, np.random.default_rng(style))
    alone = [from_frame.predict(alike[at : at + 1])[0] for at in range(15)]
    np.testing.assert_allclose(alone, expected[:15], atol=1e-3)
