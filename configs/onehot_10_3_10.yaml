# yaml-language-server: $schema=schema.json
# Ten one-hot vectors, squeezed through three units and recovered: the network must invent a code.
# No study note describes this network. Its shape is our reading of its name, and its counts are derived.
data:
  source: onehot         # there are only ten vectors, so the test set is the same ten
model:
  input: [10]
  layers:
    - {type: Dense, units: 3, activation: sigmoid, expect: {params: 10*3 + 3}}
    - {type: Dense, units: 10, activation: softmax, expect: {params: 3*10 + 10}}
  expect: {params: 73}
train:
  optimizer: {type: Adam, learning_rate: 0.05}
  batch_size: 10
  epochs: 1000
