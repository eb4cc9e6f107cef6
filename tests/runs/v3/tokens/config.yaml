data:
  source: ../notes.csv
  classes: []
  target: [mood]
  ignore: [stars]
  columns: {note: text}
  group: none
  time: [none]
  all_rows: false
  bins: 0
  embed: []
  non_negative: false
  resize: crop
  skip_bad: false
model:
  layers:
  - {type: Embedding, trainable: true, input_dim: 20, output_dim: 2, mask_zero: true}
  - {type: GRU, trainable: true, use_bias: true, units: 2, activation: tanh, return_sequences: false, dropout: 0.0, recurrent_dropout: 0.0, reset_after: true}
  - {type: Dense, trainable: true, use_bias: true, units: 2, activation: linear}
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
