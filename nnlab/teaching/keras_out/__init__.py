"""Writes a config as a plain Keras program that does not need nnlab."""
