data:
  source: ../table.csv
  classes: []
  target: [big, old]
  ignore: [price]
  columns: {}
  group: none
  time: [picked]
  all_rows: false
  bins: 0
  embed: []
  non_negative: false
  resize: crop
  skip_bad: false
model:
  layers:
  - {type: Dense, trainable: true, use_bias: true, units: 2, activation: sigmoid}
train:
  optimizer: {learning_rate: 0.001, type: RMSprop, rho: 0.9, momentum: 0.0, epsilon: 1.0e-07, centered: false}
  schedule: {type: constant}
  epochs: 3
  batch_size: 32
  seed: 0
  label_smoothing: 0.0
  augment: {flip: false, shift: 0, rotation: 0.0, zoom: 0.0, erasing: 0.0}
  precision: float32
  folds: 1
  calibrate: true
