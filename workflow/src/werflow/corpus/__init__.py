"""Readers for the files that users bring: datasets, audio, lexicons and language models."""
