"""A search's records as Optuna studies: for its sampler, for ``study_`` and for the run folder."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import optuna
from optuna import Study
from optuna.trial import FrozenTrial, TrialState

from automl_forest.search.records import Record


def new_study(sampler: optuna.samplers.BaseSampler | None = None, **options: Any) -> Study:
    with quiet():
        return optuna.create_study(direction="maximize", sampler=sampler, **options)


def study_of(records: Sequence[Record]) -> Study:
    study = new_study()
    study.add_trials([as_described_trial(record) for record in records])
    return study


def as_trial(record: Record, value: float | None, **user_attrs: Any) -> FrozenTrial:
    """One with no value counts as pruned, which the sampler learns to avoid."""
    return optuna.trial.create_trial(
        state=TrialState.PRUNED if value is None else TrialState.COMPLETE,
        value=value,
        params=record.choices.params,
        distributions=record.choices.distributions,
        user_attrs=user_attrs,
    )


def as_described_trial(record: Record, **user_attrs: Any) -> FrozenTrial:
    """Its value is its gain. It has its row of the leaderboard and, if it varies another member, that one's key."""
    parent = {"parent": record.parent_key} if record.parent_key else {}
    return as_trial(record, record.gain, worth=record.worth, row=record.outcome.row(), **parent, **user_attrs)


@contextmanager
def quiet() -> Iterator[None]:
    """Optuna logs every step by default. The user's own setting is put back afterwards."""
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(before, logging.WARNING))
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)
