"""Exported models: writing one, and running its stages with torch and Kaldi. Start at `model`."""
