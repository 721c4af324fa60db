"""The folder in which a search keeps its finished work, so that it can go on after a crash."""

import hashlib
import json
from os import PathLike
from pathlib import Path
from typing import Any, Self

import filelock
import numpy as np
import optuna
from optuna.trial import FrozenTrial

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.registry import Registry
from automl_forest.data.preparation import Prepared
from automl_forest.ensemble.candidate import Candidate
from automl_forest.model import archive
from automl_forest.model.files import PARTIAL, replacing
from automl_forest.search.ensemble import Ensemble
from automl_forest.search.trials import quiet

FORMAT = 1
RECORD = "automl-forest.json"
DATABASE = "study.db"
SUFFIX = ".automl-forest-member"


class RunFolder:
    """Holds ``automl-forest.json``, the study in ``study.db``, and one file per candidate that still matters."""

    def __init__(self, path: str | PathLike[str], registry: Registry) -> None:
        self._path, self._registry = Path(path), registry
        self._members, self._record = self._path / "members", self._path / RECORD
        self._lock = filelock.FileLock(self._path / "automl-forest.lock")
        self._state: dict[str, Any] = {}

    def __enter__(self) -> Self:
        self._members.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            raise AutoForestError(f"Another run is using the folder {self._path}.") from None
        if self._record.exists():
            self._state = json.loads(self._record.read_text())
        for leftover in [*self._path.glob(f"{PARTIAL}*"), *self._members.glob(f"{PARTIAL}*")]:
            leftover.unlink()
        return self

    def __exit__(self, *_: object) -> None:
        if hasattr(self, "_storage"):
            self._storage.engine.dispose()
        self._lock.release()

    @property
    def plan(self) -> dict[str, Any]:
        """The seed and the folds of the first call, which every later one must share."""
        return self._state.get("plan", {})

    def claim(self, plan: dict[str, Any], prepared: Prepared) -> None:
        """Tie the folder to this table, metric and split, or refuse if it is tied to others."""
        fingerprint = _fingerprint(prepared)
        if self._state.get("format", FORMAT) > FORMAT:
            raise AutoForestError(f"The run folder {self._path} was written by a newer automl-forest.")
        if changed := [
            part for part, value in self._state.get("fingerprint", {}).items() if fingerprint[part] != value
        ]:
            raise AutoForestError(
                f"The run folder {self._path} holds a search with other {changed[0]}; "
                "use another folder, or start afresh (--fresh)."
            )
        self._update(format=FORMAT, plan=plan, fingerprint=fingerprint)
        database = self._path / DATABASE
        with quiet():
            if not database.exists():
                with replacing(database) as partial:  # A half-made schema could not be opened again.
                    optuna.storages.RDBStorage(f"sqlite:///{partial}").engine.dispose()
            self._storage = optuna.storages.RDBStorage(f"sqlite:///{database}")
        self.earlier_trials = [
            trial
            for study in self._storage.get_all_studies()
            for trial in optuna.load_study(study_name=study.study_name, storage=self._storage).trials
        ]

    def restore(self, ensemble: Ensemble) -> None:
        """Put back the candidates and the layers of earlier calls."""
        told = {trial.user_attrs["row"]["key"] for trial in self.earlier_trials}
        files = [file for file in sorted(self._members.glob(f"*{SUFFIX}")) if file.stem in told]
        # The folder is the user's own work, so learners from their notebook may be loaded from it.
        found: dict[str, Candidate] = {file.stem: archive.read(file, self._registry, trust=True) for file in files}
        for keys in self._state.get("footings", []):
            ensemble.open_layer([found[key] for key in keys])
        ensemble.n_proven = self._state.get("n_proven", 1)
        for candidate in found.values():
            if candidate.depth < len(ensemble.pools):
                ensemble.add(candidate)

    def add(self, trial: FrozenTrial, candidate: Candidate | None, study_name: str) -> None:
        """The member's file comes first: a trial on record promises that its work is there."""
        if candidate:
            archive.write(self._members / f"{candidate.key}{SUFFIX}", candidate, self._registry)
        with quiet():
            optuna.create_study(
                storage=self._storage, study_name=study_name, direction="maximize", load_if_exists=True
            ).add_trial(trial)

    def mirror(self, ensemble: Ensemble) -> None:
        """Record the layers, and delete the files of candidates that were forgotten."""
        kept = {candidate.key for pool in ensemble.pools for candidate in pool}
        footings = [[feeder.key for feeder in footing.feeders] for footing in ensemble.footings]
        self._update(footings=footings, n_proven=ensemble.n_proven)
        for file in self._members.glob(f"*{SUFFIX}"):
            if file.stem not in kept:
                file.unlink()

    def _update(self, **changes: Any) -> None:
        if any(self._state.get(name) != value for name, value in changes.items()):
            self._state |= changes
            with replacing(self._record) as partial:
                partial.write_text(json.dumps(self._state, indent=2))


def forget(path: Path) -> None:
    """Delete a run folder's own files, and those of its targets' folders. Anything else in it stays."""
    for record in [*path.glob(RECORD), *path.glob(f"target-*/{RECORD}")]:
        with RunFolder(record.parent, Registry()):
            for file in [*record.parent.glob(DATABASE), *record.parent.glob(f"members/*{SUFFIX}"), record]:
                file.unlink()


def _fingerprint(prepared: Prepared) -> dict[str, str]:
    def of(*arrays: Any) -> str:
        hashed = hashlib.sha256()
        for array in arrays:
            hashed.update(b"none" if array is None else np.ascontiguousarray(array).data)
        return hashed.hexdigest()

    data, classes = prepared.data, prepared.scorer.target.classes
    n_grams = [] if data.table.sparse is None else [data.table.sparse.indices, data.table.sparse.data]
    names = repr(
        [
            [vars(column).get(part) for part in ("name", "levels", "offset", "origin")]
            for column in prepared.schema.columns
        ]
    )
    labels = repr(None if classes is None else classes.tolist())
    return {
        "metric": prepared.scorer.metric.name,
        "data": of(data.table.values, *n_grams, data.y, data.weight, data.plan.groups, (names + labels).encode()),
        "folds": of(*(rows for fold in data.plan.folds for rows in fold)),
    }
