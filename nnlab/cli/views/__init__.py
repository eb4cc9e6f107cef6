"""These modules lay the longer results out for a terminal."""
