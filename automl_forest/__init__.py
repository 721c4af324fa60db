"""Plugin-based AutoML for tables: a searched cascade of any learners, and a fast deep forest."""

from automl_forest.lazy import exports

__getattr__ = exports(
    __name__,
    competition=["compete"],
    estimators=["AutoForestClassifier", "AutoForestRegressor", "CascadeClassifier", "CascadeRegressor"],
    hooks=["hookimpl"],
    monitor=["Monitor"],
    specs=["Event", "Learner", "Metric", "Problem", "Stage", "Start"],
    storable=["Storable"],
    **{"saving.model_file": ["load"], "saving.saveable": ["Saveable"]},
)
