"""Ties a search to its run folder: reuses the work that matches, and keeps the new work as it arrives."""

from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from optuna.exceptions import StorageInternalError

from automl_forest.contract.errors import AutoForestError, cause
from automl_forest.contract.recipe import Member, digest
from automl_forest.data.preparation import Prepared
from automl_forest.ensemble.candidate import Candidate
from automl_forest.ensemble.log import Log
from automl_forest.ensemble.outcome import Outcome
from automl_forest.ensemble.stacking import LayerInput
from automl_forest.search.blending import Blender
from automl_forest.search.budget import Budget
from automl_forest.search.identity import Identities, array_digest
from automl_forest.search.latency import Latency
from automl_forest.search.migration import migrate_format_1
from automl_forest.search.records import Proposal, Record, RunSetup
from automl_forest.search.run_folder import FORMAT, RunFolder
from automl_forest.search.space import SearchSpace
from automl_forest.search.state import State
from automl_forest.search.study import as_described_trial
from automl_forest.search.trials import Trials
from automl_forest.training.trainer import Trainer


@dataclass(frozen=True)
class _Entry:
    """A member of an earlier call."""

    outcome: Outcome
    gain: float | None
    parent_key: str | None
    worth: float | None
    identity: str | None
    file: Path | None
    """Its candidate, unless that was dropped or forgotten."""


class Checkpoint:
    """Fills a search's state from its run folder, and from then on listens to it."""

    def __init__(
        self, folder: RunFolder, prepared: Prepared, trainer: Trainer, space: SearchSpace, budget: Budget, log: Log
    ) -> None:
        self._folder, self._prepared, self._trainer = folder, prepared, trainer
        self._identities = identities = Identities(trainer, prepared.scorer)
        self._space, self._budget, self._log = space, budget, log
        self._n_written = 0
        self._identity: dict[str, str] = {}
        """Of the candidates that this search holds, by key."""
        self._is_writable = True
        self._has_left_out_layers = False
        # Optuna cannot change a study's choices, so a search with other plugins stores a new one.
        members = [Member(name, stages={stage: {} for stage in space.stages}) for name in space.learners]
        self._study_name = f"members-{digest([identities.of(member, 0) for member in members])[:6]}"

    def resume(
        self, state: State, setup: RunSetup, trials: Trials, blender: Blender, latency: Latency | None
    ) -> list[Proposal]:
        """Put back what is the same as this search would make. Return the other useful members, to be fitted again."""
        own_version = version("automl-forest")
        is_upgraded = self._folder.manifest.get("version") != own_version
        is_read_differently = self._claim(setup, own_version)
        entries = self._entries()
        self._restore(state, entries, trials, blender, latency)
        if state.records:
            self._log.note(f"The search went on from {len(state.records):,} member(s) of the run folder.")
        stale = self._useful_but_missing(entries, state)
        if stale:
            reason = (
                "the table is now read differently"
                if is_read_differently
                else "their settings or code differ, or their files are gone"
            )
            self._log.note(f"{len(stale)} member(s) of the run folder are fitted again from its record: {reason}.")
        # Work that was lost through no choice of the user's does not use up their trials.
        is_counted = not (is_upgraded or is_read_differently)
        return [Proposal(member, is_favourite=True, is_counted=is_counted) for member in stale]

    def member_settled(self, state: State, record: Record, candidate: Candidate | None) -> None:
        outcome = record.outcome
        is_layer_closed = outcome.depth >= len(state.pools)
        if is_layer_closed or not self._is_writable:
            return
        if not candidate and outcome.status != "failed" and self._is_writing_too_often():
            return
        self._n_written += 1
        identity = self._identity_of(outcome, state)
        try:
            # The file comes first: a trial on record promises that its work is there.
            if candidate:
                self._folder.write(candidate, identity)
                self._identity[candidate.key] = identity
            self._folder.add_trial(as_described_trial(record, identity=identity), self._study_name)
        except (OSError, StorageInternalError) as error:
            self._give_up(error)

    def ensemble_changed(self, state: State) -> None:
        """Record the layers, and delete the files of the candidates that were forgotten."""
        if not self._is_writable:
            return
        kept = {candidate.key for pool in state.pools for candidate in pool.candidates}
        changes: dict[str, Any] = {"kept": sorted(self._identity[key] for key in kept)}
        if not self._has_left_out_layers:  # Those wait for a call that allows them.
            inputs = [pool.input for pool in state.pools if pool.input]
            changes["layers"] = [[self._identity[source.key] for source in each.sources] for each in inputs]
            changes["residual"] = state.pools[-1].is_residual
            changes["n_proven"] = state.n_proven
        try:
            self._folder.write_manifest(self._folder.manifest | changes)
            for key in self._identity.keys() - kept:
                self._folder.file_of(key, self._identity.pop(key)).unlink(missing_ok=True)
        except OSError as error:
            self._give_up(error)

    def _useful_but_missing(self, entries: list[_Entry], state: State) -> list[Member]:
        """The first layer's members that an earlier call kept, and that this search has no result for."""
        done = {_on_all_rows(record.outcome).key_at(0) for record in state.records if record.is_final}
        kept = [_on_all_rows(entry.outcome) for entry in entries if entry.file and entry.outcome.depth == 0]
        wanted = {member.key_at(0): member for member in kept if member in self._space}
        return [member for key, member in wanted.items() if key not in done]

    def _is_writing_too_often(self) -> bool:
        budget, settings = self._budget, self._budget.settings
        allowed = settings.records_at_once + settings.records_per_second * budget.elapsed()
        return budget.is_timed and self._n_written >= allowed

    def _claim(self, setup: RunSetup, own_version: str) -> bool:
        """Refuse a folder of another table or metric, and say whether its table was read differently."""
        folder, prepared = self._folder, self._prepared
        if folder.manifest.get("format", FORMAT) > FORMAT:
            raise AutoForestError(f"The run folder {folder.path} was written by a newer automl-forest.")
        data = digest([prepared.fingerprint, array_digest(prepared.data.y, prepared.data.weight)])
        subject = {"metric": prepared.scorer.metric.name, "data": data}
        earlier = folder.manifest.get("subject") or {"metric": folder.manifest.get("fingerprint", subject)["metric"]}
        for part, value in earlier.items():
            if subject[part] != value:
                raise AutoForestError(
                    f"The run folder {folder.path} holds a search with other {part}; "
                    "use another folder, or start afresh (--fresh)."
                )
        manifest = folder.manifest
        if manifest.get("format") == 1:
            manifest = migrate_format_1(folder, prepared, self._identities, self._trainer)
        reading = self._identities.reading
        folder.write_manifest(
            manifest
            | {"format": FORMAT, "version": own_version, "subject": subject, "reading": reading, "plan": asdict(setup)}
        )
        return manifest.get("reading", reading) != reading

    def _entries(self) -> list[_Entry]:
        """The latest word on each."""
        migrated = self._folder.manifest.get("format_1_identities", {})
        kept = self._folder.manifest.get("kept", [])
        entries: dict[tuple[str, str | None], _Entry] = {}
        for trial in self._folder.trials():
            outcome = Outcome.from_row(trial.user_attrs["row"])
            identity = trial.user_attrs.get("identity") or migrated.get(outcome.key)
            file = self._folder.file_of(outcome.key, identity)
            has_file = outcome.status == "ok" and (file.exists() or identity in kept)
            parent_key, worth = trial.user_attrs.get("parent"), trial.user_attrs.get("worth", trial.value)
            entry = _Entry(outcome, trial.value, parent_key, worth, identity, file if has_file else None)
            entries[outcome.key, identity] = entry
        return list(entries.values())

    def _restore(
        self, state: State, entries: list[_Entry], trials: Trials, blender: Blender, latency: Latency | None
    ) -> None:
        recorded_layers = self._folder.manifest.get("layers", [])
        upper_layers = recorded_layers[: state.max_layers - 1]
        self._has_left_out_layers = len(upper_layers) < len(recorded_layers)
        self._restore_layer(state, entries, trials, latency)
        for identities in upper_layers:
            below = {self._identity[candidate.key]: candidate for candidate in state.pools[-1].candidates}
            if not below.keys() >= set(identities):
                break
            baseline = None
            if self._folder.manifest.get("residual"):
                baseline = blender.blend(state.pools, judges_top=False).levels[-1].oof
            sources = [below[identity] for identity in identities]
            state.open_layer(LayerInput.of(sources, self._prepared.data, baseline=baseline))
            self._restore_layer(state, entries, trials, latency)
        n_filled = sum(bool(pool.candidates) for pool in state.pools)
        state.restore_depth(min(self._folder.manifest.get("n_proven", 1), n_filled))

    def _restore_layer(self, state: State, entries: list[_Entry], trials: Trials, latency: Latency | None) -> None:
        own = [entry for entry in entries if entry.outcome.depth == len(state.pools) - 1]
        matching = [
            entry
            for entry in own
            if entry.outcome.member in self._space and entry.identity == self._identity_of(entry.outcome, state)
        ]
        candidates = {entry.outcome.key: self._load(entry.file, latency) for entry in matching if entry.file}
        # A member that was dropped or forgotten lost to the others. Without all of those, it deserves another chance.
        matching_keys = {entry.outcome.key for entry in matching}
        has_all_winners = all(candidates.values()) and all(
            entry.outcome.key in matching_keys for entry in own if entry.file
        )
        for entry in matching:
            candidate = candidates.get(entry.outcome.key)
            if candidate or has_all_winners:
                choices = trials.choices_of(entry.outcome.member)
                record = Record(entry.outcome, entry.gain, choices, entry.parent_key, entry.worth)
                state.remember(record, candidate)
                self._log.rows.append(entry.outcome.row())
            if candidate and entry.identity:
                self._identity[candidate.key] = entry.identity

    def _load(self, file: Path, latency: Latency | None) -> Candidate | None:
        try:
            candidate = self._folder.read(file)
        except FileNotFoundError:
            return None
        except AutoForestError as error:
            self._log.note(f"A member of the run folder was not loaded: {error}")
            return None
        return candidate if latency is None or latency.admits(candidate) else None

    def _identity_of(self, outcome: Outcome, state: State) -> str:
        layer_input = state.pools[outcome.depth].input
        sources = [self._identity.get(source.key, "") for source in layer_input.sources] if layer_input else []
        if layer_input and layer_input.is_residual:
            sources.append("residual")
        return self._identities.of(outcome.member, outcome.depth, sources)

    def _give_up(self, error: Exception) -> None:
        self._is_writable = False
        self._log.note(
            f"The run folder can no longer be written ({cause(error)}); the search went on without it.", warn=True
        )


def _on_all_rows(outcome: Outcome) -> Member:
    """A sample was forced by the time and the memory of that call."""
    return replace(outcome.member, max_rows=None)
