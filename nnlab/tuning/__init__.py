"""These modules search for better settings."""
