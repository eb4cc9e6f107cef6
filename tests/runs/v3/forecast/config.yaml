data:
  source: ../days.csv
  classes: []
  target: [sales]
  forecast: {steps: 3, window: 7, season: 7}
  ignore: []
  columns: {}
  group: none
  time: [day]
  all_rows: false
  bins: 0
  embed: []
  non_negative: false
  resize: crop
  skip_bad: false
model:
  layers:
  - {type: Dense, trainable: true, use_bias: true, units: 3, activation: linear}
train:
  optimizer: {learning_rate: 0.001, type: Adam, beta_1: 0.9, beta_2: 0.999, epsilon: 1.0e-07, amsgrad: false}
  schedule: {type: constant}
  epochs: 3
  batch_size: 32
  seed: 0
  label_smoothing: 0.0
  early_stopping: {patience: 10, monitor: loss, min_delta: 0.0, tolerance: 0.0}
  augment: {flip: false, shift: 0, rotation: 0.0, zoom: 0.0, erasing: 0.0}
  precision: float32
  folds: 1
  calibrate: true
