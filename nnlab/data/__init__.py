"""Sources are read and split into training, validation and test examples."""
