"""Published networks are rebuilt from our own layers, and filled with their weights."""
