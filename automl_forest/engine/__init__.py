"""Fits members, blends them and stacks them into layers."""
