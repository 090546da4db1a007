"""Plumbing that every other package may use: errors, files, locks and the screen."""
