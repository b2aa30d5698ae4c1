"""Chained equations: fill each column from the others, in turn, several times over."""
