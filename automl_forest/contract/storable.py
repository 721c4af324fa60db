"""The contract through which fitted objects are saved as plain data."""

from typing import Any, Self


class Storable:
    """An object whose whole state is data, so that a saved model outlives library upgrades.

    A state may hold None, booleans, numbers, strings, bytes, numpy arrays, other storable objects,
    and lists, tuples and string-keyed dicts of these. By default it is the public attributes;
    those with a leading underscore are caches, and must be rebuilt on demand.
    Name the class in the ``stored_types`` hook.
    """

    def export_state(self) -> dict[str, Any]:
        """The data that `import_state` needs."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def import_state(self, state: dict[str, Any]) -> None:
        """Fill a blank instance. Override it to read the states of earlier versions too."""
        vars(self).update(state)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """An instance with the given state."""
        instance = cls.__new__(cls)
        instance.import_state(state)
        return instance

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickles carry the same state as model files, so caches never travel between processes.
        return self.from_state, (self.export_state(),)
