"""Titanic's titles and House Prices' total area, as features on named columns.

For Kaggle's files: automl-forest compete titanic --features examples/10_features.py:add_title
Run as a script, this makes up passengers whose titles matter.
"""

import numpy as np
import pandas as pd

from automl_forest import CascadeClassifier


def add_title(frame):
    return frame.assign(Title=frame["Name"].str.extract(r", ([^.]+)\.", expand=False))


def add_total_area(frame):
    return frame.assign(TotalSF=frame["TotalBsmtSF"] + frame["1stFlrSF"] + frame["2ndFlrSF"])


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    titles = pd.Series(rng.choice(["Mr", "Mrs", "Miss", "Master"], 400))
    X = pd.DataFrame({"Name": [f"Family{at}, {title}." for at, title in enumerate(titles)], "Fare": rng.random(400)})
    survived = rng.random(400) < np.where(titles == "Mr", 0.1, 0.5) + 0.4 * X["Fare"]
    for features in (None, add_title):
        model = CascadeClassifier(learners=["linear"], features=features, max_layers=1, random_state=0)
        print(f"log loss {model.fit(X, survived).oof_score_:.3f} with{'' if features else 'out'} titles")
