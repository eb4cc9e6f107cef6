"""A table has an encoder for each of its columns."""
