# yaml-language-server: $schema=schema.json
# Regression with no activations: 1 → 3 → 2 → 1. Stacked linear layers equal one linear layer,
# so these 17 parameters can only draw a straight line. The counts are derived.
data:
  source: line           # y = 3x − 1, with noise
model:
  input: [1]
  layers:
    - {type: Dense, units: 3, expect: {params: 1*3 + 3}}
    - {type: Dense, units: 2, expect: {params: 3*2 + 2}}
    - {type: Dense, units: 1, expect: {params: 2*1 + 1}}
  expect: {params: 17}
train:
  optimizer: {type: SGD, learning_rate: 0.005}
  batch_size: 20
  epochs: 30
