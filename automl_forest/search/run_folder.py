"""The folder in which a search keeps its finished work, so that it can go on after a crash."""

import json
import sqlite3
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import filelock
import optuna
from optuna.trial import FrozenTrial

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.registry import Registry
from automl_forest.ensemble.candidate import Candidate
from automl_forest.model import archive
from automl_forest.model.files import PARTIAL, replacing
from automl_forest.search.study import new_study, quiet

FORMAT = 2
MANIFEST = "automl-forest.json"
DATABASE = "study.db"
SUFFIX = ".automl-forest-member"


class RunFolder:
    """The files: ``automl-forest.json``, the trials in ``study.db``, and one for each candidate that still matters.

    It is locked while it is open. Code in a candidate's file is loaded only with ``trust``.
    """

    def __init__(self, path: str | PathLike[str], registry: Registry, trust: bool = False) -> None:
        self.path, self._registry, self._trust = Path(path), registry, trust
        self._members = self.path / "members"
        self._lock = filelock.FileLock(self.path / "automl-forest.lock")
        self._storage: optuna.storages.RDBStorage | None = None
        self._studies: dict[str, optuna.Study] = {}

    def __enter__(self) -> Self:
        self._members.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            raise AutoForestError(f"Another run is using the folder {self.path}.") from None
        for leftover in [*self.path.glob(f"{PARTIAL}*"), *self._members.glob(f"{PARTIAL}*")]:
            leftover.unlink()
        return self

    def __exit__(self, *_: object) -> None:
        if self._storage:
            self._storage.engine.dispose()
        self._lock.release()

    @cached_property
    def manifest(self) -> dict[str, Any]:
        file = self.path / MANIFEST
        try:
            return json.loads(file.read_text()) if file.exists() else {}
        except ValueError as error:
            raise AutoForestError(f"{file} is damaged; delete its folder, or use --fresh, to start again.") from error

    def write_manifest(self, manifest: dict[str, Any]) -> None:
        if manifest != self.manifest:
            with replacing(self.path / MANIFEST) as partial:
                partial.write_text(json.dumps(manifest, indent=2))
            self.manifest = manifest

    def trials(self) -> list[FrozenTrial]:
        """Those of every earlier call, the oldest first."""
        storage = self._open_storage()
        studies = [optuna.load_study(study_name=name, storage=storage) for name in optuna.get_all_study_names(storage)]
        trials = [trial for study in studies for trial in study.get_trials(deepcopy=False)]
        return sorted(trials, key=lambda trial: trial.datetime_complete.timestamp() if trial.datetime_complete else 0)

    def add_trial(self, trial: FrozenTrial, study_name: str) -> None:
        if study_name not in self._studies:
            self._studies[study_name] = new_study(
                storage=self._open_storage(), study_name=study_name, load_if_exists=True
            )
        self._studies[study_name].add_trial(trial)

    def file_of(self, key: str, identity: str | None) -> Path:
        """A candidate of format 1 has no identity."""
        return self._members / (f"{key}.{identity}{SUFFIX}" if identity else f"{key}{SUFFIX}")

    def read(self, file: Path) -> Candidate:
        return archive.read(file, self._registry, self._trust)

    def write(self, candidate: Candidate, identity: str) -> None:
        archive.write(self.file_of(candidate.key, identity), candidate, self._registry)

    def _open_storage(self) -> optuna.storages.RDBStorage:
        if self._storage is None:
            if not (self.path / DATABASE).exists():
                with replacing(self.path / DATABASE) as partial:  # A half-made schema could not be opened again.
                    _database(partial).engine.dispose()
            self._storage = _database(self.path / DATABASE)
        return self._storage


def forget(path: Path) -> None:
    """Delete a run folder's own files, and those of its targets' folders. Anything else in it stays."""
    for manifest in [*path.glob(MANIFEST), *path.glob(f"target-*/{MANIFEST}")]:
        with RunFolder(manifest.parent, Registry()):
            for file in [*manifest.parent.glob(DATABASE), *manifest.parent.glob(f"members/*{SUFFIX}"), manifest]:
                file.unlink()


def _database(path: Path) -> optuna.storages.RDBStorage:
    """The path stays out of the URL, where characters such as %, ? and { have a meaning."""
    with quiet():
        return optuna.storages.RDBStorage(
            f"sqlite:///{DATABASE}", engine_kwargs={"creator": lambda: sqlite3.connect(path, check_same_thread=False)}
        )
