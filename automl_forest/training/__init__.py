"""Fits one member on one set of rows: a fold, out of bag or a refit."""
