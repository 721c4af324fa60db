"""The error and the warning that users are meant to read."""

import shlex
from collections.abc import Iterable


class AutoForestError(ValueError):
    """A problem that the caller can fix, said in one sentence."""


class MetricError(AutoForestError):
    """The user's metric raised."""


class AutoForestWarning(UserWarning):
    """Something that the caller should know, although the work goes on."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """The first few items, for a message."""
    shown = [repr(item) for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def how_to_declare(column: str, kind: str) -> str:
    """The option that says how to read a column, in both its forms."""
    return f"columns={{{column!r}: {kind!r}}} (--column {shlex.quote(f'{column}={kind}')})"


def cause(error: BaseException) -> str:
    """An exception on one line."""
    text = " ".join(str(error).split())
    return text if isinstance(error, AutoForestError) else f"{type(error).__name__}: {text}"


def caused_by(error: BaseException, what: str) -> AutoForestError:
    """An error to raise later, which says what went wrong and why, and keeps the first one's traceback."""
    explained = AutoForestError(f"{what}: {cause(error)}")
    explained.__cause__ = error
    return explained
