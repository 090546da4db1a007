"""`werflow bench`: comparable measurements of speed and accuracy."""
