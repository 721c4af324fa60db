"""Calibrates, blends and stacks trained members, and decides how deep a cascade grows."""
