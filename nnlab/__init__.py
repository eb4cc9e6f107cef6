"""Describe a neural network in YAML; check its arithmetic, train it and use it."""

__version__ = "0.2.0"
