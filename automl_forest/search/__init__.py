"""Optuna chooses the members, their parameters, their stages and their layers."""
