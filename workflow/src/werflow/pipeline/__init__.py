"""From a config to its steps, in plain functions that never load torch. Start at `experiment`."""
