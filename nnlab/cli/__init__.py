"""Options in, text out: a small module a command, which imports its workflow only when it runs."""
