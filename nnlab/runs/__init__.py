"""This is the only code that knows a run folder's layout. docs/run-folder.md describes it."""
