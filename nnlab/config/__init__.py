"""A config is a set of typed, frozen and documented settings, read from YAML and the command line."""
