"""Each command has a small module, which imports its workflow only when it runs."""
