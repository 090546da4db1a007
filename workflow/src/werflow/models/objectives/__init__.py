"""Losses over whole sequences."""
