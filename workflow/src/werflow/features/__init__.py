"""Feature extractors, and the normalised streams made with them."""
