data:
  source: ../digits.npz
  classes: []
  target: []
  ignore: []
  columns: {}
  time: []
  all_rows: false
  bins: 0
  embed: []
  non_negative: false
  resize: crop
  skip_bad: false
model:
  layers:
  - {type: Conv2D, trainable: true, use_bias: true, kernel_size: [5, 5], strides: [3, 3], padding: valid, dilation_rate: [1, 1], activation: linear, filters: 2, groups: 1}
  - {type: BatchNormalization, trainable: true, epsilon: 0.001, center: true, scale: true, axis: -1, momentum: 0.99}
  - {type: ReLU, negative_slope: 0.0, threshold: 0.0}
  - {type: Flatten}
  - {type: Dropout, rate: 0.1}
  - {type: Dense, trainable: true, use_bias: true, units: 10, activation: softmax}
train:
  optimizer: {learning_rate: 0.001, type: Adam, beta_1: 0.9, beta_2: 0.999, epsilon: 1.0e-07, amsgrad: false}
  schedule: {type: constant}
  epochs: 3
  batch_size: 32
  seed: 0
  label_smoothing: 0.0
  augment: {flip: false, shift: 1, rotation: 0.0, zoom: 0.0, erasing: 0.0}
  precision: float32
  folds: 1
  calibrate: true
