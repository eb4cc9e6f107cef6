"""One user's task a module, as typed functions that Python code can call too."""
