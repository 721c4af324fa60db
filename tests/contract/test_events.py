import pickle
import runpy
import sys
from pathlib import Path
from unittest.mock import MagicMock

from support import classifier, search, table

from automl_forest import hookimpl

X, _, label = table(300)


class Observer:
    def __init__(self, stops_at=None):
        self.events, self._stops_at = [], stops_at

    @hookimpl
    def observe(self, event):
        self.events.append(event)
        if event.kind == self._stops_at:
            event.stop()


def test_a_member_event_carries_its_row_of_the_leaderboard():
    observer = Observer()
    board = search(plugins=[observer]).fit(X, label).leaderboard_.set_index("key")
    events = pickle.loads(pickle.dumps(observer.events))
    members = [event.member for event in events if event.member]
    assert len(members) == len(board) == sum(event.kind == "member" for event in events)
    for member in members:
        assert all(member[name] == board.loc[member["key"], name] for name in ("learner", "params", "seconds", "cause"))


def test_an_observer_stops_a_search_as_soon_as_there_is_a_model():
    model = search(n_trials=400, plugins=[Observer(stops_at="start")]).fit(X, label)
    assert len(model.leaderboard_) < 10 and model.score(X, label) > 0.8
    assert any("observer stopped" in note for note in model.notes_)


def test_an_observer_stops_a_cascade_after_the_layer_at_hand():
    recipe = {"layers": [[{"learner": "linear"}]] * 3}
    model = classifier(recipe=recipe, max_layers=3, plugins=[Observer(stops_at="member")]).fit(X, label)
    assert len(model.layer_scores_) == 1 and any("observer stopped" in note for note in model.notes_)


def test_the_mlflow_example_logs_a_run_for_each_member(monkeypatch):
    example = runpy.run_path(Path(__file__).parents[2] / "examples/mlflow_plugin/automl_forest_mlflow.py")
    plugin = type("Example", (), {"observe": staticmethod(example["observe"])})
    monkeypatch.setitem(sys.modules, "mlflow", mlflow := MagicMock())
    board = search(plugins=[plugin]).fit(X, label).leaderboard_
    assert {call.kwargs["run_name"] for call in mlflow.start_run.call_args_list} == set(board["key"])
