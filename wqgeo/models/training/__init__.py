"""Training any network: on one device or several, resumably, from memory or from a stream."""
