"""Recognition with an exported model: its stages, on arrays, with neither torch nor Snakemake."""
