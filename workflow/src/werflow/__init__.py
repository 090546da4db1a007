"""From a speech corpus to a word error rate, as a Snakemake workflow."""

__version__ = "0.1.0"
