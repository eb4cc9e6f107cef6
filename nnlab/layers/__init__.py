"""One entry a layer type: its arguments, output shape and parameter formula.

Nothing here imports Keras. That is what makes `summary` a check of it.
"""
