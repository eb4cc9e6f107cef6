"""Several GPUs or machines train one model through `tf.distribute`."""
