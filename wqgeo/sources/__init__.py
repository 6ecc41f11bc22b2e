"""Files turned into two shapes: a table of readings, and grid frames with start, end and unit."""
