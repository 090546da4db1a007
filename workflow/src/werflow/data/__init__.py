"""Features, and the stored chunks that networks read."""
