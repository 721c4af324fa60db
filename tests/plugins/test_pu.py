import numpy as np
import pytest
from sklearn.metrics import f1_score, recall_score
from sklearn.naive_bayes import GaussianNB
from support import classifier, failed_checks, search, table

from automl_forest import load
from automl_forest.contract.errors import AutoForestError
from automl_forest_plugins.metrics import pu_f1
from automl_forest_plugins.pu import PUClassifier
from automl_forest_plugins.pu.methods import METHODS
from automl_forest_plugins.pu.priors import PRIORS

X, value, _ = table(2000)
truth = value > 1.2
known = (truth & (np.random.default_rng(1).random(len(X)) < 0.3)).astype(int)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_finds_the_hidden_positives(method, tmp_path):
    model = PUClassifier("linear", method, n_fits=3, random_state=0).fit(X, known)
    X_new, value_new, _ = table(1000, seed=5)
    reached = f1_score(value_new > 1.2, model.predict(X_new))
    assert reached > 0.8 and model.oof_score_ == pytest.approx(reached, abs=0.1)
    assert model.prior_ == pytest.approx(truth.mean(), abs=0.07)
    assert model.predict_proba(X_new)[:, 1].mean() == pytest.approx(truth.mean(), abs=0.08)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict_proba(X_new), model.predict_proba(X_new))


@pytest.mark.parametrize("estimator", [None, GaussianNB(), classifier(), search(metric="pu_f1", n_trials=2)], ids=str)
def test_it_wraps_learners_cascades_and_searches(estimator, tmp_path):
    PUClassifier(estimator, random_state=0).fit(X, known).save(tmp_path / "model")
    assert f1_score(truth, load(tmp_path / "model").predict(X)) > 0.75


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("estimate", PRIORS.values())
def test_priors_are_right_on_true_scores(estimate, seed):
    rng = np.random.default_rng(seed)
    prior, frequency = rng.uniform(0.1, 0.7, 2)
    positive = rng.random(20_000) < prior
    scores = frequency * positive + rng.uniform(0, 1e-3, len(positive))
    assert estimate(scores, positive & (rng.random(len(positive)) < frequency)) == pytest.approx(prior, rel=0.15)


def test_pu_f1_is_precision_times_recall_over_the_prior():
    flagged = ((value > 0.5) & (value < 2.5)).astype(int)
    precision = truth[flagged == 1].mean()
    assert pu_f1(truth.astype(int), flagged) == pytest.approx(precision * recall_score(truth, flagged) / truth.mean())


def test_the_command_line_searches_with_no_negatives(command, in_threads):
    X.assign(known=known).to_csv("train.csv", index=False)
    command("fit", "train.csv", "--target=known", "--metric=pu_f1", "--n-trials=2", "--learners=linear", "--out=model")
    assert f1_score(truth, load("model").predict(X)) > 0.8


def test_the_threshold_can_be_set_and_unset_after_the_fit():
    best = PUClassifier("linear", "elkan_noto", random_state=0).fit(X, known).threshold_
    model = PUClassifier("linear", "elkan_noto", threshold=0.9, random_state=0).fit(X, known)
    assert [model.set_params(threshold=each).threshold_ for each in (0.9, 0.3, None)] == [0.9, 0.3, best]


def test_bad_input_is_explained():
    with pytest.raises(AutoForestError, match="1 for a known positive"):
        PUClassifier().fit(X, 2 * known - 1)
    with pytest.raises(AutoForestError, match="are known positives"):
        PUClassifier("linear", prior=0.01).fit(X, known)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks():
    exempt = {"check_classifier_not_supporting_multiclass": "the refusal is in other words"}
    failed = failed_checks(PUClassifier("linear", threshold=0.5, n_fits=1), exempt)
    # Many checks use other labels, and those must be refused in so many words.
    assert not {name: cause for name, cause in failed.items() if "1 for a known positive" not in cause}
