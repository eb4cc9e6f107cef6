"""The command line turns options into a call of a workflow, and its result into text."""
