"""This is the only package that imports Keras, TensorFlow and JAX."""
