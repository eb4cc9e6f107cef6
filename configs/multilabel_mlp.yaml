# yaml-language-server: $schema=schema.json
# Several labels at once: one sigmoid for each, since they need not add up to 1 as a softmax's do.
# The counts are derived.
data:
  source: regions        # is a point on the right, in the upper half, near the centre?
model:
  input: [2]
  layers:
    - {type: Dense, units: 16, activation: relu, expect: {params: 2*16 + 16}}
    - {type: Dense, units: 3, activation: sigmoid, expect: {params: 16*3 + 3}}
  expect: {params: 99}
train:
  optimizer: {type: Adam, learning_rate: 0.01}
  schedule: cosine
  epochs: 40
