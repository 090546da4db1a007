"""Recurrent networks: one stack, one loop over time, and a cell per file."""
