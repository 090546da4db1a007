"""Models from a hub or a folder: speech encoders, recognisers and language models."""
