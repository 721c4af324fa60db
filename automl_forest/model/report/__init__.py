"""The HTML report and the notebook summary."""
