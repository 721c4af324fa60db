"""The starts that were learned on many tables."""
