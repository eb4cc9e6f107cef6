# yaml-language-server: $schema=schema.json
# Handwritten digits with one hidden layer: 784 → 300 → 10.
# The study notes state the network and the recipe. The counts are derived from their rule:
# a weight for each input of each unit, and a bias for each unit.
data:
  source: mnist          # all 60,000 training images; nnlab divides the pixels by 255
  validation: 0
model:
  input: [784]           # 28×28 pixels, laid out in a row
  layers:
    - {type: Dense, units: 300, activation: relu, expect: {params: 784*300 + 300}}
    - {type: Dense, units: 10, activation: softmax, expect: {params: 300*10 + 10}}
  expect: {params: 238510}
train:                   # the loss is cross-entropy, which follows from the softmax
  optimizer: {type: SGD, learning_rate: 0.1}
  batch_size: 100
  epochs: 10
