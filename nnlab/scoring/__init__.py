"""A score is given with its interval, and beside that of a linear model."""
