"""Each module does the work of one command, in typed functions that Python code can call too."""
