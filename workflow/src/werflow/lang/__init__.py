"""Phones, pronunciations and language models: what Kaldi keeps in a lang directory."""
