# yaml-language-server: $schema=schema.json
# Ten kinds of clothing with a small convolutional network.
# "Stated" figures are worked out in the study notes; the others are derived from their rule:
# a filter has a weight for each cell of its window in each input channel, and one bias.
data:
  source: fashion_mnist  # all 60,000 training images; nnlab divides the pixels by 255
  validation: 0
model:
  input: [28, 28, 1]
  layers:
    # Shape and count stated. A 3×3 window fits 28 − 3 + 1 = 26 times.
    - {type: Conv2D, filters: 32, kernel_size: 3, activation: relu, expect: {params: 320, shape: [26, 26, 32]}}
    # Shape stated. Pooling halves each side, and has no weights.
    - {type: MaxPooling2D, pool_size: 2, expect: {shape: [13, 13, 32]}}
    # Count stated. The notes give this shape as 26×26×64, but 13 − 3 + 1 = 11.
    - {type: Conv2D, filters: 64, kernel_size: 3, activation: relu, expect: {params: 18496, shape: [11, 11, 64]}}
    # Derived from here on.
    - {type: MaxPooling2D, pool_size: 2, expect: {shape: [5, 5, 64]}}
    - {type: Conv2D, filters: 64, kernel_size: 3, activation: relu, expect: {params: 3*3*64*64 + 64}}
    - {type: Flatten, expect: {shape: [3*3*64]}}
    - {type: Dense, units: 64, activation: relu, expect: {params: 576*64 + 64}}
    - {type: Dense, units: 10, activation: softmax, expect: {params: 64*10 + 10}}
  expect: {params: 93322}
train:
  optimizer: adam
  batch_size: 32
  epochs: 10
