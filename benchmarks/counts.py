"""The test deviance of a search on counts and amounts, as a share of a plain LightGBM's with the same objective.

python benchmarks/counts.py DATA [--time-limit 15] [--tables NAME ...]

LightGBM is fitted twice: with its defaults, and at a rate of 0.05 with early stopping on a fifth of the rows.
Each table has at most 10,000 training rows. The generated ones are motor policies with an exposure, and their true
mean shows how much there was to gain.
"""

import argparse
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import mean_tweedie_deviance

from automl_forest import AutoForestRegressor

TRAINING_ROWS, TEST_ROWS = 10_000, 40_000
POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}
REAL = {
    "weekly_wages": ("gamma", None),
    "used_cars": ("gamma", None),
    "saratoga_houses": ("gamma", None),
    "injury_claims": ("gamma", np.exp),
    "census_house_value": ("tweedie", None),
    "community_crime": ("tweedie", None),
    "package_check_time": ("poisson", np.expm1),
    "developer_salary": ("poisson", None),
    "movie_ratings:votes": ("poisson", None),
    "nyc_rentals:number_of_reviews": ("poisson", None),
}
"""The metric, and what undoes the logarithm in which a target is stored. After a colon, a count stands in for it."""
GENERATED = [f"{kind}-{seed}" for kind in ("frequency", "premium") for seed in range(1, 4)]


def policies(kind, seed, n=TRAINING_ROWS + TEST_ROWS):
    """Claims a year, or their cost a year."""
    rng = np.random.default_rng(seed)
    age, bonus, power = rng.uniform(18, 85, n), 50 + rng.exponential(15, n), rng.integers(4, 15, n)
    density, region, brand = rng.lognormal(6, 1.5, n), rng.integers(20, size=n), rng.integers(10, size=n)
    X = pd.DataFrame({"age": age, "bonus": bonus, "power": power, "density": density, "car_age": rng.gamma(2, 4, n)})
    X = X.assign(region=pd.Categorical(region.astype(str)), brand=pd.Categorical(brand.astype(str)))
    risk = 0.9 * np.exp((18 - age) / 8) + 0.012 * (bonus - 65) + 0.1 * (np.log(density) - 6)
    risk += 0.6 * (age < 30) * (power > 10) + rng.normal(0, 0.25, 20)[region] + rng.normal(0, 0.1, 10)[brand]
    rate, exposure = 0.2 * np.exp(risk), rng.uniform(0.1, 1, n)
    counts = rng.poisson(rate * exposure)
    if kind == "frequency":
        return "poisson", X, counts / exposure, exposure, rate
    severity = 1500 * np.exp(0.06 * (power - 9) - 0.03 * X["car_age"].to_numpy())
    return "tweedie", X, rng.gamma(2 * counts, severity / 2) / exposure, exposure, rate * severity


def load(data, name):
    """The metric, X, y, the weights, and the true mean if it is known."""
    if name not in REAL:
        kind, seed = name.split("-")
        return policies(kind, int(seed))
    metric, undo = REAL[name]
    table, _, column = name.partition(":")
    frame = pd.read_parquet(Path(data) / f"development/{table}.parquet")[: TRAINING_ROWS + TEST_ROWS]
    y = frame.pop(column or "target").to_numpy(float)
    words = frame.select_dtypes(exclude=["number", "bool"]).astype("string").astype("category")
    X = frame.assign(**words)
    X.columns = [f"x{at}" for at in range(X.shape[1])]  # LightGBM refuses some names.
    return metric, X, undo(y) if undo else y, np.ones(len(y)), None


def plain_lightgbm(objective, X, y, weight, stops_early):
    params = {"objective": objective, "verbosity": -1, "num_threads": 1}
    if not stops_early:
        return lightgbm.train(params, lightgbm.Dataset(X, y, weight=weight))
    cut = len(y) * 4 // 5
    rows, watched = (lightgbm.Dataset(X[at], y[at], weight=weight[at]) for at in (slice(cut), slice(cut, None)))
    return lightgbm.train(params | {"learning_rate": 0.05, "early_stopping_round": 50}, rows, 3000, [watched])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--time-limit", type=float, default=15)
    parser.add_argument("--tables", nargs="+", default=[*GENERATED, *REAL])
    options, ratios = parser.parse_args(), []
    print("| Table | Metric | Of LightGBM's defaults | Of LightGBM stopped early | Of the true mean |")
    for name in options.tables:
        metric, X, y, weight, truth = load(options.data, name)
        n = min(TRAINING_ROWS, len(y) * 3 // 4)
        ours = AutoForestRegressor(metric=metric, time_limit=options.time_limit, n_jobs=1, random_state=0, verbose=0)
        models = [ours.fit(X[:n], y[:n], weight[:n])]
        models += [plain_lightgbm(metric, X[:n], y[:n], weight[:n], stops_early) for stops_early in (False, True)]
        predictions = [model.predict(X[n:]) for model in models] + ([] if truth is None else [truth[n:]])
        own, *others = (
            mean_tweedie_deviance(y[n:], each, sample_weight=weight[n:], power=POWERS[metric]) for each in predictions
        )
        ratios.append(own / np.array(others[:2]))
        print("|", " | ".join([name, metric, *(f"{own / other:.3f}" for other in others)]), "|", flush=True)
    logs = np.log(ratios)
    for peer, mean, spread in zip(("defaults", "stopped early"), logs.mean(axis=0), logs.std(axis=0, ddof=1)):
        print(f"Of LightGBM, {peer}: {np.exp(mean):.3f} ± {np.exp(mean) * spread / np.sqrt(len(logs)):.3f}")


if __name__ == "__main__":
    main()
