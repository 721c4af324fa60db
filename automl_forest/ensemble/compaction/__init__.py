"""Finds the few fold models that predict as a whole ensemble does. It needs rows, but no labels."""
