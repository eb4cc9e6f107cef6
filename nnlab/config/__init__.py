"""Typed, frozen, documented settings, read from YAML and the command line."""
