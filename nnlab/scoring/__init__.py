"""A run's score is set beside that of a linear model, and beside those of other runs."""
