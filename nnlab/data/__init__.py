"""Files to NumPy arrays: a reader a format, seeded splits and fitted preprocessing."""
