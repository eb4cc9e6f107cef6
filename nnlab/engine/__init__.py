"""Builds a model, steps it and infers with it. The only part that imports TensorFlow and Keras.

Modules that need them import `framework`; the others load without waiting for it.
"""
