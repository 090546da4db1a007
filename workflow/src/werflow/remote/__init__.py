"""The URLs and repositories in a config: fetching them, and their places on disk."""
