import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.semi_supervised import SelfTrainingClassifier
from support import classifier, failed_checks, search, table

from automl_forest import load
from automl_forest_plugins.pseudo_labels import PseudoLabelClassifier
from automl_forest_plugins.pseudo_labels.plugin import BASES

X, _, label = table(400)


def test_adopting_every_row_at_once_is_scikit_learns_self_training():
    rows, y = load_digits(n_class=4, return_X_y=True)
    rows, partial = rows / 16, np.where(np.arange(len(y)) < 20, y, -1)
    # Ours passes float32 on, in which the solver stops early and a near tie can get another guess.
    base = make_pipeline(FunctionTransformer(np.float64), LogisticRegression(tol=1e-8, max_iter=500))
    ours = PseudoLabelClassifier(base=base, share=1, rounds=1).fit(rows, partial)
    theirs = SelfTrainingClassifier(base, threshold=0, max_iter=1).fit(rows, partial)
    np.testing.assert_allclose(ours.predict_proba(rows), theirs.predict_proba(rows), atol=1e-3)


@pytest.mark.parametrize("base", BASES)
def test_each_base_learns_and_is_saved(base, tmp_path):
    rows = X[["a", "b"]]
    model = PseudoLabelClassifier(base=base, random_state=0).fit(rows[:100], label[:100], X_unlabeled=rows[100:])
    model.save(tmp_path / "model")
    assert load(tmp_path / "model").score(rows, label) == model.score(rows, label) > 0.8


def test_validation_stays_honest_when_the_held_out_rows_are_among_the_unlabelled():
    noise = np.random.default_rng(0).permutation(label)
    model = classifier(learners="pseudo_labels", metric="roc_auc").fit(X, noise, X_unlabeled=X)
    assert model.oof_score_ < 0.58


def test_unlabelled_rows_pass_through_a_members_stages():
    model = classifier(learners="pseudo_labels", stages="target_encoding", cv=2)
    plain = model.fit(X[:100], label[:100]).oof_prediction_
    assert not np.allclose(model.fit(X[:100], label[:100], X_unlabeled=X[100:]).oof_prediction_, plain)
    assert model.score(X, label) > 0.8


def test_the_search_offers_these_learners_only_with_unlabelled_rows():
    def offered(**more):
        study = search(learners=None, n_trials=1).fit(X[:100], label[:100], **more).study_
        return set(study.trials[0].distributions["learner"].choices)

    assert offered(X_unlabeled=X[100:]) - offered() == {"ladder", "pseudo_labels"}


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks():
    exempt = {
        "check_sample_weight_equivalence_on_dense_data": "repeated rows change the random cuts",
        "check_classifiers_classes": "-1 marks an unlabelled row",
    }
    assert not failed_checks(PseudoLabelClassifier(), exempt)


@pytest.mark.parametrize("mark", [-1, "-1"])
def test_minus_one_among_words_marks_no_class(mark):
    partial = label.astype(object)
    partial[100:] = mark
    assert PseudoLabelClassifier(base="extra_trees").fit(X[["a"]], partial).classes_.tolist() == ["no", "yes"]
