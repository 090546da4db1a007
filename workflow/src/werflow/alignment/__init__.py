"""Forced alignment: word and phone times for known text, and cutting long recordings by it."""
