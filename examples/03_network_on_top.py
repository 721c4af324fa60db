"""Put a neural network on top of a cascade's class vectors, on scikit-learn's digits."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

from automl_forest import CascadeClassifier

X_train, X_test, y_train, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)

# While the pipeline is fitted the cascade hands on out-of-fold vectors, so the network sees honest ones.
network = MLPClassifier(learning_rate_init=0.01, random_state=0)
model = make_pipeline(CascadeClassifier(random_state=0), network).fit(X_train, y_train)
print(f"cascade {model[0].score(X_test, y_test):.3f}, with the network {model.score(X_test, y_test):.3f}")
