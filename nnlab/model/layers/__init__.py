"""Each layer type has a class with its arguments, output shape, parameter formula and traits."""
