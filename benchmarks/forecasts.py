"""Scores searches in time order on later rows: of generated series, or of the tables that are named."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_absolute_error, roc_auc_score, root_mean_squared_error

from automl_forest import AutoForestClassifier, AutoForestRegressor
from automl_forest.contract.registry import Registry

LATER_SHARE = 0.2
TABLES = {"walmart_sales": ("Date", "mae"), "nyc_flight_delays": ("scheduled_departure", "roc_auc")}
MONTHLY = ("monthly", "monthly, growing season")
LEVELS = {
    "trend": lambda day, rng: 0.05 * day,
    "no trend": lambda day, rng: 0.0 * day,
    "trend that ends": lambda day, rng: 0.05 * np.minimum(day, 400),
    "random walk": lambda day, rng: rng.normal(0, 0.3, len(day)).cumsum(),
}


def daily(name, rng):
    """Two years and a half, with a weekly pattern, promotions, and noise of 1."""
    day, promotion = np.arange(900), rng.random(900) < 0.2
    X = pd.DataFrame({"date": pd.date_range("2021-01-01", periods=900), "promotion": promotion})
    return X, 50 + LEVELS[name](day, rng) + rng.normal(0, 3, 7)[day % 7] + 4 * promotion + rng.normal(size=900)


def monthly(name, rng):
    """Six years, with a trend, an effect of each month that may grow with it, and noise of 1."""
    month = np.arange(72)
    X = pd.DataFrame({"date": pd.date_range("2018-01-01", periods=72, freq="MS")})
    level = 50 + 0.4 * month
    season = rng.normal(0, 3, 12)[month % 12] if name == "monthly" else level * rng.normal(0, 0.2, 12)[month % 12]
    return X, level + season + rng.normal(size=72)


def score_series(name, seed, n_trials, learners):
    rng = np.random.default_rng(seed)
    X, y = monthly(name, rng) if name in MONTHLY else daily(name, rng)
    cut = int((1 - LATER_SHARE) * len(y))
    season = X["date"].dt.month if name in MONTHLY else X["date"].dt.day_of_week
    terms = X.assign(date=range(len(X))).join(pd.get_dummies(season, prefix="season"))
    predicted = {"least squares": LinearRegression().fit(terms[:cut], y[:cut]).predict(terms[cut:])}
    for label, allowed in (("search", None), ("without trend", learners)):
        search = AutoForestRegressor(
            n_trials=n_trials, learners=allowed, cv="time", executor="threads", n_jobs=1, random_state=seed, verbose=0
        )
        predicted[label] = search.fit(X[:cut], y[:cut]).predict(X[cut:])
    return {label: root_mean_squared_error(y[cut:], each) for label, each in predicted.items()}


def score_table(table, date, metric, seconds):
    table = table.sort_values(date, kind="stable", ignore_index=True)
    X, y = table.drop(columns="target"), table["target"]
    cut = X[date].searchsorted(X[date][int((1 - LATER_SHARE) * len(X))])
    moment = X[date].dt
    plain = X.assign(month=moment.month, day=moment.day, weekday=moment.day_of_week, hour=moment.hour)
    plain[date] = (X[date] - X[date][0]).dt.total_seconds()
    plain = plain.astype(dict.fromkeys(plain.select_dtypes(exclude=["number", "bool"]), "category"))

    def score(model, rows):
        if metric == "roc_auc":
            return roc_auc_score(y[cut:], model.predict_proba(rows[cut:])[:, 1])
        return mean_absolute_error(y[cut:], model.predict(rows[cut:]))

    booster, auto = (
        (LGBMClassifier, AutoForestClassifier) if metric == "roc_auc" else (LGBMRegressor, AutoForestRegressor)
    )
    search = auto(time_limit=seconds, metric=metric, cv="time", n_jobs=1, random_state=0, verbose=0)
    search.fit(X[:cut], y[:cut], groups=X[date][:cut])
    print(search.leaderboard_[["learner", "stages", "status", "score", "weight", "seconds", "max_rows"]].to_string())
    return {"search": score(search, X), "LightGBM": score(booster(verbose=-1).fit(plain[:cut], y[:cut]), plain)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", type=Path, help=f"Parquet files named {' or '.join(TABLES)}")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--trials", type=int, default=8)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(100, 106))
    parser.add_argument("--series", nargs="+", default=[*MONTHLY, *LEVELS])
    options = parser.parse_args()
    for path in options.tables:
        print(path.stem, score_table(pd.read_parquet(path), *TABLES[path.stem], options.seconds))
    others = [name for name in Registry().names("learner") if name != "trend" and Registry().learner(name).regressor]
    for name in [] if options.tables else options.series:
        errors = pd.DataFrame([score_series(name, seed, options.trials, others) for seed in options.seeds])
        errors["over least squares"] = errors["search"] - errors["least squares"]
        errors["over without"] = errors["search"] - errors["without trend"]
        print(name, errors.agg(["mean", "sem", "max"]).round(2).to_string(), sep="\n", flush=True)
