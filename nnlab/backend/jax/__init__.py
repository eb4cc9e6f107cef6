"""JAX trains on a CPU or on one GPU, and never imports TensorFlow."""
