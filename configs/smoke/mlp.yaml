# yaml-language-server: $schema=../schema.json
# A few seconds through the whole of nnlab, with dense layers.
data: {source: mnist_sample, limit: 1000}
model:
  input: [784]
  layers:
    - {type: Dense, units: 32, activation: relu}
    - {type: Dense, units: 10, activation: softmax}
  expect: {params: 25450}
train: {optimizer: {type: Adam, learning_rate: 0.01}, epochs: 3}
