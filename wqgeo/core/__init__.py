"""Errors, variables, units, step arithmetic, metrics and publishing."""
