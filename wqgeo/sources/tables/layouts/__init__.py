"""What is particular to one agency's or instrument's tables."""
