data: {source: mnist}
model:
  input: [28, 28, 1]
  layers:
    - {type: Conv2D, filters: 6, kernel_size: 5, padding: same, activation: tanh}
    - {type: AveragePooling2D, pool_size: 2}
    - {type: Conv2D, filters: 16, kernel_size: 5, activation: tanh}
    - {type: AveragePooling2D, pool_size: 2}
    - Flatten
    - {type: Dense, units: 120, activation: tanh}
    - {type: Dense, units: 84, activation: tanh}
    - {type: Dense, units: 10, activation: softmax}
  expect: 61706
train: {batch_size: 64, epochs: 3}
