"""Keyed steps, and how Snakemake comes to run just the stale ones. Nothing here knows speech."""
