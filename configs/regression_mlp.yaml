# yaml-language-server: $schema=schema.json
# Regression: one output for each target, with no activation, and mean squared error.
# For a target that is never negative, the output may be a relu. The counts are derived.
data:
  source: curves
model:
  input: [8]
  layers:
    - {type: Dense, units: 50, activation: relu, expect: {params: 8*50 + 50}}
    - {type: Dense, units: 2, expect: {params: 50*2 + 2}}
  expect: {params: 552}
train:
  optimizer: {type: Adam, learning_rate: 0.01}
  schedule: cosine
  epochs: 40
