"""Web services, cached as files."""
