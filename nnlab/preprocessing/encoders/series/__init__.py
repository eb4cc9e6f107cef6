"""A table of values in time becomes the windows from which forecasts are made."""
