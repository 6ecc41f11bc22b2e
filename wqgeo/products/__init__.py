"""Alerts, GIS layers, plots and the report."""
