"""Error counts, their uncertainty, and the choice of decoding weights."""
