"""Builds a model, steps it and infers with it. The only part that imports Keras, TensorFlow and JAX.

Modules that need them import `framework`; the others load without waiting for it.
"""
