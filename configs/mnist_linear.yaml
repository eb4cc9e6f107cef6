# yaml-language-server: $schema=schema.json
# 784 → 256 → 10 with no hidden activation. Two linear layers equal one, so for all its
# parameters it does no better than a single layer would.
# The total is stated in the study notes, in this form; each layer's count is derived.
data:
  source: mnist
  validation: 0
model:
  input: [784]
  layers:
    - {type: Dense, units: 256, expect: {params: 784*256 + 256}}
    - {type: Dense, units: 10, activation: softmax, expect: {params: 256*10 + 10}}
  expect: {params: 784*256 + 2560 + 256 + 10}   # 203,530
train:
  optimizer: {type: Adam, learning_rate: 1e-4}
  batch_size: 16         # inferred from the notes' printed output
  epochs: 5              # our choice
