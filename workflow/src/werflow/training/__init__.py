"""Training, validating and running acoustic models."""
