"""XGBoost, LightGBM and CatBoost as learners."""
