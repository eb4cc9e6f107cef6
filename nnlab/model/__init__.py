"""A network is described and worked out by hand here. Nothing imports Keras, which makes `summary` a check of it."""
