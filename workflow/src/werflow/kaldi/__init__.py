"""Kaldi's file formats, and the only place that starts a Kaldi program."""
