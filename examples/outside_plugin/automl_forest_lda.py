"""Linear discriminant analysis as an automl-forest learner."""

from automl_forest import Learner, Start, hookimpl

LDA = Learner(
    "lda",
    classifier="sklearn.discriminant_analysis:LinearDiscriminantAnalysis",
    space=lambda trial: {"solver": "lsqr", "shrinkage": trial.suggest_float("shrinkage", 0, 1)},
    portfolio=lambda problem: [Start({"solver": "lsqr", "shrinkage": "auto"}, promise=0.7)],
)


@hookimpl
def learners():
    return [LDA]
