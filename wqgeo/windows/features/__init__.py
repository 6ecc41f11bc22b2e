"""What `auto` knows of a station at an issue time, as arrays with a row for each such window."""
