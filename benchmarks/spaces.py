"""What a plugin gets for giving only a space: a search of 30 trials, beside a random search of that space.

python benchmarks/spaces.py DATA [--sets NAME ...]

The random search fits as many draws on the same folds. It keeps its best draw, as is usual, or blends them all.
"""

import argparse

import optuna
import tables
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from automl_forest import CascadeClassifier, CascadeRegressor, Learner

N_TRIALS, FOLDS, MOST_ROWS = 30, 3, 1_500


def space(trial):
    return {
        "max_iter": 40,
        "learning_rate": trial.suggest_float("learning_rate", 0.01, 1, log=True),
        "max_leaf_nodes": trial.suggest_int("max_leaf_nodes", 2, 32, log=True),
        "min_samples_leaf": trial.suggest_int("min_samples_leaf", 2, 200, log=True),
        "max_features": trial.suggest_float("max_features", 0.05, 1),
        "l2_regularization": trial.suggest_float("l2_regularization", 0.01, 100, log=True),
        "max_bins": trial.suggest_int("max_bins", 4, 64, log=True),
    }


BOOSTER = Learner(
    "booster",
    classifier=HistGradientBoostingClassifier,
    regressor=HistGradientBoostingRegressor,
    form="codes",
    space=space,
    portfolio=lambda problem: [],
)


def errors(data, name, seed):
    task, X, y, X_test, y_test = tables.load(data, name)
    X, y = X[:MOST_ROWS], y[:MOST_ROWS]
    shared = {"cv": FOLDS, "plugins": [BOOSTER], "random_state": seed, "executor": "threads"}

    def error(model):
        output = model.predict(X_test) if task == "regression" else model.predict_proba(X_test)
        return error_of(output, model)

    def error_of(output, model):
        return tables.error(task, y_test, output, getattr(model, "classes_", None))

    search = tables.search(task, n_trials=N_TRIALS, learners=["booster"], stages=[], **shared).fit(X, y)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
    draws = [{"learner": "booster", "params": space(study.ask())} for _ in range(N_TRIALS)]
    cascade = CascadeRegressor if task == "regression" else CascadeClassifier
    random = cascade(recipe={"layers": [draws], "correction": True}, metric=tables.METRICS[task], **shared).fit(X, y)
    best = random.predict_members(X_test)[random.leaderboard_["key"][0]]
    return error(search), error_of(best, random), error(random)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--sets", nargs="+", help="every second development table by default")
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    results = []
    for seed, name in enumerate(options.sets or list(tables.index(options.data, "development"))[::2]):
        results.append(errors(options.data, name, seed))
        print(name, *(f"{each:.5g}" for each in results[-1]), flush=True)
    print("Over its best draw:", tables.summary(ours / best for ours, best, _ in results))
    print("Over its blend:", tables.summary(ours / blend for ours, _, blend in results))


if __name__ == "__main__":
    main()
