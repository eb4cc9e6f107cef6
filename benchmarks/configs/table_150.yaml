data: {source: iris.csv, target: target}
model:
  layers:
    - {type: Dense, units: 64, activation: relu}
    - {type: Dense, units: 64, activation: relu}
    - {type: Dense, units: 3, activation: softmax}
train: {batch_size: 32, epochs: 200}
