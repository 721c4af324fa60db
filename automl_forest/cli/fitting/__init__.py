"""From a table in a file to a fitted model: its targets, the roles of its other columns, and the estimator."""
