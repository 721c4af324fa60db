"""What the user may say about how a file is written."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Dialect:
    """Whatever is None is the default, or is worked out from the file."""

    encoding: str | None = None
    separator: str | None = None
    header: int | None = None
    """The line with the column names, counted from 1, or 0 if there is none."""
