"""Recognising new speech with an exported model."""
