"""Each kind of input, and each kind of column, has an encoder that owns all of its behaviour."""
