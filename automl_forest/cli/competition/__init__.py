"""From a competition's three files to a checked submission."""

from automl_forest.cli.competition.workflow import Entry, compete

__all__ = ["Entry", "compete"]
