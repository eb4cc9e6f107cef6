data:
  source: ../table.csv
  classes: []
  target: [price]
  ignore: []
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
  - {type: Dense, trainable: true, use_bias: true, units: 3, activation: tanh}
  - {type: Dense, trainable: true, use_bias: true, units: 1, activation: linear}
train:
  optimizer: {learning_rate: 0.01, type: SGD, momentum: 0.9, nesterov: false}
  schedule: {type: constant}
  epochs: 3
  batch_size: 32
  seed: 0
  label_smoothing: 0.0
  augment: {flip: false, shift: 0, rotation: 0.0, zoom: 0.0, erasing: 0.0}
  precision: float32
  folds: 1
  calibrate: true
