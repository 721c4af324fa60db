"""XGBoost, LightGBM and CatBoost as learners, each stored in its own native format."""
