"""TensorFlow trains on a CPU or on one GPU."""
