"""Logs every fit that happens inside ``with mlflow.start_run():``, with a child run for each member."""

import sys

from automl_forest import Event, hookimpl


@hookimpl
def observe(event: Event) -> None:
    mlflow = sys.modules.get("mlflow")  # It is slow to import, and a program that has not done so has no run.
    if mlflow is None or mlflow.active_run() is None:
        return
    if event.kind == "best":
        mlflow.log_metric("best_score", event.score, step=round(event.seconds))
    if member := event.member:
        with mlflow.start_run(run_name=member["key"], nested=True):
            mlflow.set_tags({"status": member["status"], "cause": member["cause"]})
            mlflow.log_params({"learner": member["learner"], "stages": list(member["stages"]), **member["params"]})
            mlflow.log_metric("seconds", member["seconds"])
            if member["score"] is not None:
                mlflow.log_metric("score", member["score"])
