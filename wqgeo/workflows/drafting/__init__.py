"""Drafting a pipeline file from the data in a folder."""
