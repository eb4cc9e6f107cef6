"""The built-in data sets are named in a config in place of a path."""
