"""``python -m automl_forest`` is the ``automl-forest`` command."""

from automl_forest.cli.commands import main

main()
