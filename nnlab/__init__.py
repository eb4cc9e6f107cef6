"""nnlab checks, trains and uses neural networks that are described in YAML."""

__version__ = "0.3.0"
