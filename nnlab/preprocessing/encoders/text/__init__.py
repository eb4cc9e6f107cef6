"""Text becomes weighted n-grams, or a sequence of tokens."""
