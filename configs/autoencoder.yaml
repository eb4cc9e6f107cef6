# yaml-language-server: $schema=schema.json
# A denoising autoencoder: its target is its own input, which it must rebuild from a code of 32 numbers.
# For a plain one, add model.layers.0.stddev=0. The counts are derived.
data:
  source: fashion_mnist
  task: reconstruction
model:
  input: [28, 28, 1]
  layers:
    # The noise is added only in training. The target stays clean, so the network learns to remove it.
    - {type: GaussianNoise, stddev: 0.2}
    # The encoder.
    - {type: Conv2D, filters: 16, kernel_size: 3, strides: 2, padding: same, activation: relu, expect: {params: 3*3*1*16 + 16, shape: [14, 14, 16]}}
    - {type: Conv2D, filters: 32, kernel_size: 3, strides: 2, padding: same, activation: relu, expect: {params: 3*3*16*32 + 32, shape: [7, 7, 32]}}
    - Flatten
    - {type: Dense, units: 32, expect: {params: 1568*32 + 32}}
    # The decoder. A transposed convolution with a stride of 2 doubles the height and the width.
    - {type: Dense, units: 1568, activation: relu, expect: {params: 32*1568 + 1568}}
    - {type: Reshape, target_shape: [7, 7, 32]}
    - {type: Conv2DTranspose, filters: 16, kernel_size: 3, strides: 2, padding: same, activation: relu, expect: {params: 3*3*32*16 + 16, shape: [14, 14, 16]}}
    - {type: Conv2DTranspose, filters: 1, kernel_size: 3, strides: 2, padding: same, activation: sigmoid, expect: {params: 3*3*16*1 + 1, shape: [28, 28, 1]}}
  expect: {params: 111521}
train:
  optimizer: {type: Adam, learning_rate: 0.003}
  schedule: cosine
  batch_size: 64
  epochs: 5
