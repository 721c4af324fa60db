"""Pick stocks each month with models that have seen only the past. The data is generated."""

import numpy as np
import pandas as pd

from automl_forest import CascadeRegressor

rng = np.random.default_rng(0)
stocks = pd.DataFrame(rng.normal(size=(4800, 3)), columns=["value", "momentum", "size"])
month = np.arange(len(stocks)) // 100
returns = 0.01 * stocks["value"] * (stocks["size"] < 0) + 0.005 * stocks["momentum"] + rng.normal(0, 0.04, len(stocks))

# With cv="time" the rows are in time order, and groups keep each month on one side of every split.
past = month < 36
model = CascadeRegressor(learners=["linear", "lightgbm"], cv="time", random_state=0)
model.fit(stocks[past], returns[past], groups=month[past])

future = pd.DataFrame({"month": month[~past], "earned": returns[~past], "hope": model.predict(stocks[~past])})
picks = future.sort_values("hope").groupby("month").tail(10)
print(f"monthly return: {picks['earned'].mean():.2%} for the ten picks, {future['earned'].mean():.2%} for all")
