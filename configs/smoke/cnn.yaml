# yaml-language-server: $schema=../schema.json
# A few seconds through the whole of nnlab, with everything that has state or randomness.
data: {source: fashion_mnist_sample, limit: 1000, validation: 0.05}
model:
  layers:
    - {type: Conv2D, filters: 8, kernel_size: 3, use_bias: false}
    - {type: MaxPooling2D, pool_size: 2}
    - {type: BatchNormalization}
    - {type: ReLU}
    - {type: Flatten}
    - {type: Dropout, rate: 0.2}
    - {type: Dense, units: 10, activation: softmax}
  expect: {params: 13634}
train:
  optimizer: {type: Adam, learning_rate: 0.01}
  schedule: one_cycle
  augment: {flip: true, shift: 1}
  epochs: 4
