"""Audits: signs that data which reads without error is still wrong."""
