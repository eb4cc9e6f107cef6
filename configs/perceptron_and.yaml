# yaml-language-server: $schema=schema.json
# One threshold unit. A step has no gradient, so it learns by the perceptron rule.
# It draws one straight line: try data.source=or, then data.source=xor, where no line beats 75%.
# The count is derived.
data:
  source: and            # the four rows of the truth table, for training and for the test
model:
  layers:
    - {type: Dense, units: 1, activation: heaviside, expect: {params: 2*1 + 1}}
  expect: {params: 3}
train:
  optimizer: {type: Perceptron, learning_rate: 0.1}
  batch_size: 1
  epochs: 50
