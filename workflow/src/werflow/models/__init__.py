"""Acoustic models: the graph, and the networks that it joins."""
