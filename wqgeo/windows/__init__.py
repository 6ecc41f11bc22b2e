"""Splits, scaling and masks: the only place that decides what a model may see."""
