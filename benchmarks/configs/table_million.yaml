data: {source: million.csv, target: target}
model:
  layers:
    - {type: Dense, units: 128, activation: relu}
    - {type: Dense, units: 128, activation: relu}
    - {type: Dense, units: 2, activation: softmax}
train: {batch_size: 256, epochs: 3}
