"""Shipped station catalogues."""
