"""The networks that the papers compare theirs with."""
