"""Shipped pipeline files."""
