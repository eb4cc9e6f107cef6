data: {source: onehot}
model:
  layers:
    - {type: Dense, units: 3, activation: sigmoid}
    - {type: Dense, units: 10, activation: softmax}
train: {optimizer: {type: Adam, learning_rate: 0.05}, batch_size: 10, epochs: 2000}
