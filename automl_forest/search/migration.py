"""Brings a run folder of format 1, whose members had no identities, to the current format."""

from typing import Any

from automl_forest.contract.errors import AutoForestError
from automl_forest.contract.recipe import Member
from automl_forest.data.preparation import Prepared
from automl_forest.ensemble.outcome import Outcome
from automl_forest.search.identity import Identities, array_digest, fold_rows
from automl_forest.search.run_folder import RunFolder
from automl_forest.training.trainer import Trainer


def migrate_format_1(folder: RunFolder, prepared: Prepared, identities: Identities, trainer: Trainer) -> dict[str, Any]:
    """The new manifest. Members that are known to be what this search would make get their identities.

    That takes the same table, read alike, the same folds, and no refits then or now. Format 1 says nothing of
    an outside plugin's code or an instance's parameters, so only built-in members qualify.
    """
    old, data = folder.manifest, prepared.data
    is_read_alike = old["fingerprint"]["data"] == _data_fingerprint(prepared)
    is_split_alike = old["fingerprint"]["folds"] == array_digest(*fold_rows(data))
    is_alike = is_read_alike and is_split_alike and old["plan"]["seed"] == data.plan.seed
    known: dict[str, str] = {}
    layers: list[list[str]] = []
    if is_alike and not trainer.refits and data.unlabeled is None:
        outcomes = [Outcome.from_row(trial.user_attrs["row"]) for trial in folder.trials()]
        sources: list[list[str]] = [[], *old.get("footings", [])]
        for depth, source_keys in enumerate(sources):
            if not known.keys() >= set(source_keys):
                break
            layers.append([known[key] for key in source_keys])
            for outcome in outcomes:
                if outcome.depth == depth and _is_built_in(outcome.member, trainer):
                    identity = identities.of(outcome.member, depth, layers[-1])
                    if _adopt_file(folder, outcome.key, identity):
                        known[outcome.key] = identity
    return {
        "reading": identities.reading if is_read_alike else old["fingerprint"]["data"],
        "layers": layers[1:],
        "n_proven": old.get("n_proven", 1),
        "format_1_identities": known,
    }


def _is_built_in(member: Member, trainer: Trainer) -> bool:
    parts = [("learner", member.learner), *(("stage", name) for name in member.stages)]
    return all(trainer.registry.owners.get(part, "").startswith("automl-forest (") for part in parts)


def _adopt_file(folder: RunFolder, key: str, identity: str) -> bool:
    """Name the member's file, if it has one, after its identity, unless it was refitted or cannot be read."""
    file = folder.file_of(key, None)
    if not file.exists():
        return True
    try:
        candidate = folder.read(file)
    except AutoForestError:
        return False
    is_refitted = not any(candidate.fitted.folds[0] is fold for fold in candidate.by_fold)
    if not is_refitted:
        file.replace(folder.file_of(key, identity))
    return not is_refitted


def _data_fingerprint(prepared: Prepared) -> str:
    """As format 1 took it: of the table once it had been read."""
    data, classes = prepared.data, prepared.scorer.target.classes
    n_grams = [] if data.table.sparse is None else [data.table.sparse.indices, data.table.sparse.data]
    columns = [
        [vars(column).get(part) for part in ("name", "levels", "offset", "origin")]
        for column in prepared.schema.columns
    ]
    names = repr(columns) + repr(None if classes is None else classes.tolist())
    return array_digest(data.table.values, *n_grams, data.y, data.weight, data.plan.groups, names.encode())
