"""The survey of the user's data while planning: sets, chunks, vocabulary, and their checks."""
