"""Reads a Keras script, notebook or model file as a config, without running it and without Keras."""
