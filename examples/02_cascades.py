"""Compare cascades of one kind of learner with a mixed one, on scikit-learn's digits."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from automl_forest import CascadeClassifier

X_train, X_test, y_train, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
simple = ["svm", "linear", "naive_bayes", "knn"]

for learners in [*simple, ["random_forest", "extra_trees"], [*simple, "random_forest", "extra_trees"]]:
    model = CascadeClassifier(learners=learners, random_state=0).fit(X_train, y_train)
    print(f"accuracy {model.score(X_test, y_test):.3f} with {len(model.layer_scores_)} layer(s) of {learners}")
