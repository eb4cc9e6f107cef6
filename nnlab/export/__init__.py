"""A model is written in the formats of other programs."""
