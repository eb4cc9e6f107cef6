"""These modules show and check the arithmetic of a network."""
