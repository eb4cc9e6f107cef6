# yaml-language-server: $schema=schema.json
# One hidden layer learns XOR, which no single unit can. The counts are derived.
# `nnlab trace xor_mlp --input 0,1 --target 1` shows one step of its backpropagation.
data:
  source: xor
model:
  input: [2]
  layers:
    # Two units can do it, but often get stuck on the way; four seldom do.
    - {type: Dense, units: 4, activation: tanh, expect: {params: 2*4 + 4}}
    - {type: Dense, units: 1, activation: sigmoid, expect: {params: 4*1 + 1}}
  expect: {params: 17}
train:
  optimizer: {type: SGD, learning_rate: 0.5}
  loss: mse              # the textbook's error energy, but for a constant factor
  batch_size: 4
  epochs: 2000
