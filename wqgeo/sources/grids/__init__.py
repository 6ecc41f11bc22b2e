"""Rasters, turned into frames with a start, an end and a unit."""
