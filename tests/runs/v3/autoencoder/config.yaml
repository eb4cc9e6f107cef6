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
  input: [28, 28, 1]
  layers:
  - {type: Conv2D, trainable: true, use_bias: true, kernel_size: [2, 2], strides: [2, 2], padding: valid, dilation_rate: [1, 1], activation: linear, filters: 2, groups: 1}
  - {type: Conv2DTranspose, trainable: true, use_bias: true, filters: 1, kernel_size: [2, 2], strides: [2, 2], padding: valid, activation: sigmoid}
train:
  optimizer: {learning_rate: 0.001, type: Adam, beta_1: 0.9, beta_2: 0.999, epsilon: 1.0e-07, amsgrad: false}
  schedule: {type: constant}
  epochs: 3
  batch_size: 32
  seed: 0
  label_smoothing: 0.0
  augment: {flip: false, shift: 0, rotation: 0.0, zoom: 0.0, erasing: 0.0}
  precision: float32
  folds: 1
  calibrate: true
