# yaml-language-server: $schema=schema.json
# Wide and deep with two inputs, which overlap, and an auxiliary output that makes the deep path
# learn something useful by itself. The counts are derived.
data:
  source: curves
model:
  input: [8]
  layers:
    - type: Parallel
      branches:
        - - {type: Input, name: wide, features: [0, 1, 2, 3, 4]}
        - - {type: Input, name: deep, features: [2, 3, 4, 5, 6, 7]}
          - {type: Dense, units: 30, activation: relu, expect: {params: 6*30 + 30}}
          - {type: Dense, units: 30, activation: relu, expect: {params: 30*30 + 30}}
          - type: Output
            name: auxiliary
            loss_weight: 0.1
            layers: [{type: Dense, units: 2, expect: {params: 30*2 + 2}}]
      expect: {shape: [5 + 30]}
    - {type: Dense, units: 2, expect: {params: 35*2 + 2}}
  expect: {params: 1274}
train:
  optimizer: {type: Adam, learning_rate: 0.01}
  schedule: cosine
  epochs: 40
