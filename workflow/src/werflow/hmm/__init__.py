"""Lexicon, language model, GMM stages and decoding graph."""
