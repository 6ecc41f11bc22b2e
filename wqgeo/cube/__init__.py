"""Quality flags, alignment and the Zarr store."""
