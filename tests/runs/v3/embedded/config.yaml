data:
  source: ../table.csv
  classes: []
  target: [price]
  ignore: [big]
  columns: {}
  group: none
  time: [picked]
  all_rows: false
  bins: 0
  embed: [colour]
  non_negative: false
  resize: crop
  skip_bad: false
model:
  layers:
  - type: Parallel
    branches:
    - - {type: Input, name: colour, features: [0]}
      - {type: Embedding, trainable: true, input_dim: 4, output_dim: 2, mask_zero: false}
      - {type: Flatten}
    - - {type: Input, name: others, features: [], from_feature: 1}
  - {type: Dense, trainable: true, use_bias: true, units: 1, activation: linear}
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
