"""A table is inspected before it is split: for a record in time, for subjects, and for columns not to learn from."""
