data: {source: fashion_mnist, limit: 10000}
model:
  input: [28, 28, 1]
  layers:
    - &narrow {type: Conv2D, filters: 16, kernel_size: 3, padding: same, use_bias: false}
    - MaxPooling2D
    - &norm {type: BatchNormalization, momentum: 0.8}
    - ReLU
    - {type: Residual, layers: [*narrow, *norm, ReLU, *narrow, *norm, ReLU]}
    - &wide {<<: *narrow, filters: 48}
    - MaxPooling2D
    - *norm
    - ReLU
    - {type: Residual, layers: [*wide, *norm, ReLU, *wide, *norm, ReLU]}
    - GlobalMaxPooling2D
    - {type: Dense, units: 10, activation: softmax}
train:
  optimizer: {type: SGD, learning_rate: 0.01, momentum: 0.9, nesterov: true}
  augment: {flip: true, shift: 1}
  batch_size: 128
  epochs: 4
