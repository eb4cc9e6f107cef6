# yaml-language-server: $schema=schema.json
# Wide and deep: the input joins a deep path by concatenation, so that simple rules need not pass
# through every layer. The counts are derived.
data:
  source: curves         # 8 features and 2 targets, each part linear and part not
model:
  input: [8]
  layers:
    - type: Parallel
      branches:
        - []             # wide: the input as it is
        - - {type: Dense, units: 30, activation: relu, expect: {params: 8*30 + 30}}
          - {type: Dense, units: 30, activation: relu, expect: {params: 30*30 + 30}}
      expect: {shape: [8 + 30]}
    - {type: Dense, units: 2, expect: {params: 38*2 + 2}}
  expect: {params: 1278}
train:
  optimizer: {type: Adam, learning_rate: 0.01}
  schedule: cosine
  epochs: 40
