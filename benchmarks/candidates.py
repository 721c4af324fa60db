"""The configurations that the portfolio is chosen from: some picked by hand, and seeded draws from the spaces."""

from functools import cache

import numpy as np
import optuna

from automl_forest.contract.recipe import Member
from automl_forest.contract.registry import Registry

ENCODED, SUMS, LOG = "target_encoding", "arithmetic", "log_target"
SEED_METHODS = {"small": ("eforest", "sparse_coding", "mgbdt"), "large": ("eforest", "sparse_coding")}
"""On a large table mGBDT alone would take several fits' time."""
PROMISES_BY_HAND = [1, .8, .6, .35, .45, .45, .6, .25, .45, .5, .25, .15, .35, .25, .15, .8, .7, .4, .45]  # fmt: skip
"""In the order of `by_hand`."""
DRAWS = {
    "small": {"lightgbm": 20, "xgboost": 6, "catboost": 6, "svm": 6, "extra_trees": 3, "linear": 3, "knn": 2},
    "large": {"lightgbm": 10, "xgboost": 3, "catboost": 2, "svm": 2, "extra_trees": 2, "linear": 1, "knn": 1},
}


def start(learner, *stages, **params):
    return Member(learner, params, {name: {} for name in stages})


def by_hand(size):
    """The starts of version 0.1.0, which a learned portfolio has to beat."""
    small = size == "small"
    leaves = 8 if small else 28
    light = {"learning_rate": 0.04, "cat_smooth": 20.0, "min_data_per_group": 20, "max_cat_to_onehot": 8}
    light |= {"bagging_fraction": 0.7 if small else 1.0}
    extreme = {"subsample": 0.75, "max_cat_to_onehot": 64}
    cat = {"rsm": 0.35, "l2_leaf_reg": 3.0, "random_strength": 1.0}

    def lightgbm(*stages, leaves, rows, features, **params):
        shape = {"num_leaves": leaves, "min_data_in_leaf": rows, "feature_fraction": features}
        return start("lightgbm", *stages, **light, **shape, **params)

    return [
        lightgbm(ENCODED, SUMS, leaves=leaves, rows=10, features=0.35, lambda_l2=1.0),
        lightgbm(ENCODED, SUMS, leaves=2 * leaves, rows=5, features=0.5, lambda_l2=1.0, extra_trees=True),
        lightgbm(SUMS, LOG, leaves=leaves, rows=10, features=0.4, lambda_l2=0.1),
        lightgbm(leaves=leaves // 2, rows=20, features=0.3, lambda_l2=0.1, max_bin=1023),
        start("xgboost", learning_rate=0.05, max_depth=4 if small else 7, colsample_bylevel=0.6, **extreme),
        start(
            "xgboost", ENCODED, LOG, learning_rate=0.08, max_depth=2 if small else 4, colsample_bytree=0.5, **extreme
        ),
        start("catboost", SUMS, learning_rate=0.06, depth=5 if small else 7, max_ctr_complexity=1, **cat),
        start("catboost", LOG, learning_rate=0.04, depth=4 if small else 8, max_ctr_complexity=3, **cat),
        start("linear", LOG, alpha=3.0),
        start("linear", ENCODED, alpha=30.0),
        start("svm", LOG, C=1.0, gamma=0.4),
        start("svm", C=10.0),
        start("extra_trees", max_features=0.4),
        start("random_forest", max_features=0.3),
        start("knn"),
        *networks_by_hand(small),
    ]


def networks_by_hand(small):
    network = {"depth": 3, "learning_rate": 0.15, "weight_decay": 0.02, "dropout": 0.2, "frequency": 1.5}

    def mlp(*stages, **params):
        return start("mlp", *stages, **network | params)

    if small:
        return [
            mlp(ENCODED, SUMS, width=64, epochs=20, frequency=0.0),
            mlp(width=64, epochs=40),
            mlp(SUMS, LOG, width=384, epochs=150, depth=1, frequency=7.0, dropout=0.35),
            mlp(width=128, epochs=50, depth=1, weight_decay=0.05, dropout=0.4),
        ]
    return [
        mlp(ENCODED, SUMS, width=96, epochs=12, frequency=0.0),
        mlp(width=128, epochs=50),
        mlp(width=192, epochs=100, frequency=5.0, weight_decay=0.01),
        mlp(width=192, epochs=60, frequency=0.0, dropout=0.4),
    ]


def drawn(size):
    registry, rng = Registry(), np.random.default_rng(0)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    starts = []
    for name, n_draws in DRAWS[size].items():
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(len(name)))
        for _ in range(n_draws):
            params = registry.learner(name).space(study.ask())
            params = {
                key: float(f"{value:.2g}") if isinstance(value, float) else value for key, value in params.items()
            }
            if name.endswith(("gbm", "boost")):  # The rate only trades time for error, which sizing does.
                params["learning_rate"] = 0.07 if name == "catboost" else 0.05
            if size == "small" and name == "lightgbm":
                params["num_leaves"] = max(3, params["num_leaves"] // 3)
            if name == "catboost":
                params["depth"] = min(params["depth"], 7)
            stages = [stage for stage, share in ((ENCODED, 0.5), (SUMS, 0.5), (LOG, 0.3)) if rng.random() < share]
            starts.append(start(name, *stages, **params))
    return starts


def with_seed_methods(size):
    learners = [
        start("lightgbm", learning_rate=0.05, num_leaves=12, feature_fraction=0.3, extra_trees=True),
        start("linear", alpha=30.0),
        start("svm", C=1.0, gamma=0.4),
        start("extra_trees", min_samples_leaf=2),
    ]
    return [start(each.learner, stage, **each.params) for stage in SEED_METHODS[size] for each in learners]


def networks(size):
    def mlp(width, depth, epochs, *stages, **params):
        return start("mlp", *stages, width=width, depth=depth, epochs=epochs, **params)

    if size == "small":
        return [
            mlp(64, 3, 40, scaling="quantile"),
            mlp(64, 2, 25, ENCODED, LOG, frequency=0.0, scaling="quantile", optimiser="muon"),
            mlp(128, 1, 50, weight_decay=0.05, dropout=0.4, scaling="quantile"),
            mlp(96, 3, 150, LOG, frequency=5.0, scaling="quantile", optimiser="muon"),
            mlp(128, 3, 80, frequency=0.0, weight_decay=0.05, dropout=0.4),
            mlp(96, 2, 60, SUMS, optimiser="muon", learning_rate=0.08),
        ]
    return [
        mlp(128, 3, 50, scaling="quantile", optimiser="muon"),
        mlp(192, 3, 100, LOG, frequency=5.0, weight_decay=0.01, scaling="quantile"),
        mlp(128, 2, 25, ENCODED, SUMS, LOG, scaling="quantile"),
    ]


def with_projections(size):
    leaves = 7 if size == "small" else 15
    shared = {"learning_rate": 0.05, "num_leaves": leaves, "lambda_l2": 1.0}
    return [
        start("lightgbm", "projections", **shared, min_data_in_leaf=10, feature_fraction=0.4, extra_trees=True),
        start("lightgbm", "projections", **shared, min_data_in_leaf=20, feature_fraction=0.25),
    ]


@cache
def candidates(size):
    return [*by_hand(size), *drawn(size), *with_seed_methods(size), *networks(size), *with_projections(size)]
