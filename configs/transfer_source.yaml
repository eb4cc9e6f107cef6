# yaml-language-server: $schema=schema.json
# The network that `transfer` takes its lower layers from. It sees only the digits 0 to 4.
data:
  source: mnist_sample
  classes: [0, 1, 2, 3, 4]
model:
  input: [28, 28, 1]
  layers:
    - {type: Conv2D, filters: 16, kernel_size: 5, activation: relu}
    - {type: MaxPooling2D, pool_size: 2}
    - {type: Conv2D, filters: 32, kernel_size: 3, activation: relu}
    - {type: MaxPooling2D, pool_size: 2}
    - {type: Flatten}
    - {type: Dropout, rate: 0.5}
    - {type: Dense, units: 5, activation: softmax}
  expect: {params: 9061}
train:
  optimizer: {type: Adam, learning_rate: 0.005}
  schedule: one_cycle
  augment: {shift: 2, rotation: 15, zoom: 0.15}   # makes its filters general enough to pass on
  epochs: 8
