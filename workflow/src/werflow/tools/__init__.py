"""The tools that stand beside the workflow: benchmarks, tracking, watching and importers."""
