"""Stations, catchments and cell weights."""
