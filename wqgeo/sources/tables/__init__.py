"""Station tables, turned into readings."""
