"""These modules decide what `init` writes for a data set."""
