"""Writes fitted objects to files that hold data and no code."""
